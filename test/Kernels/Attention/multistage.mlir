// RUN: tc-opt %s --tensorcore-set-target=chip=sm_80 --split-input-file --tensorcore-to-tile --mlir-print-local-scope \
// RUN:   --tensorcore-allocate-shared-memory | FileCheck %s --implicit-check-not=tc_tile.pipeline

// The plan is exact: 2 KiB for Q, 512 bytes each for K and V, and 2 KiB of staging.
// CHECK: gpu.func @attention_2x16_f16_tile64x16{{.*}}<warps = 4, cluster = 1, shared_bytes = 5120,
// CHECK: %[[Q:.*]] = tc_tile.alloc at 2048 : !tc_tile.array<1, <64x16xf16
// CHECK: %[[K:.*]] = tc_tile.alloc at 4096 : !tc_tile.array<1, <16x16xf16
// CHECK: %[[V:.*]] = tc_tile.alloc at 4608 : !tc_tile.array<1, <16x16xf16
// CHECK: %[[TO:.*]] = tc_tile.index %[[Q]][
// CHECK: tc_tile.copy %arg0{{.*}} into %[[TO]] {{.*}}{asynchronous
// CHECK: %[[TO:.*]] = tc_tile.index %[[K]][
// CHECK: tc_tile.copy %arg1{{.*}} into %[[TO]] part

// V loads during QK^T.
// CHECK: scf.for
// CHECK-NOT: {{ }}tc_tile.
// CHECK: tc_tile.copy_wait pending 0
// CHECK-NEXT: tc_tile.sync
// CHECK: %[[TO:.*]] = tc_tile.index %[[V]][
// CHECK: tc_tile.copy %arg2{{.*}} into %[[TO]] part
// CHECK: %[[QUERIES:.*]] = tc_tile.index %[[Q]][
// CHECK: %[[KEYS:.*]] = tc_tile.index %[[K]][
// CHECK-DAG: tc_tile.read %[[QUERIES]] at 0 :
// CHECK-DAG: tc_tile.read %[[KEYS]] at 0 :
// CHECK: %[[SCORES:.*]] = tc_tile.mma

// The next K loads during the softmax and PV, once every warp has read this one.
// CHECK-NEXT: tc_tile.copy_wait pending 0
// CHECK-NEXT: tc_tile.sync
// CHECK: %[[TO:.*]] = tc_tile.index %[[K]][
// CHECK: tc_tile.copy %arg1{{.*}} into %[[TO]] part
// CHECK: tc_tile.elements %[[SCORES]]

// P stays in registers, as the A operand of PV.
// CHECK: %[[P:.*]] = tc_tile.from_elements {{.*}} -> !tc_tile.operand<64x16xf16
// CHECK: %[[FROM:.*]] = tc_tile.index %[[V]][
// CHECK: %[[VALUES:.*]] = tc_tile.read %[[FROM]] at 0 {transposed}
// CHECK: tc_tile.mma %[[P]], %[[VALUES]]
// CHECK: tc_tile.store

// Each of the two heads has four work tiles, and each work tile has a CTA.
// CHECK: tc_host.launch {{.*}} blocks %c8_i64
!x = memref<1x2x256x16xf16>
func.func @f(%q: !x, %k: !x, %v: !x, %o: !x) {
  tensorcore.attention {approximate, schedule = #tensorcore.schedule<instruction = mma_sync, tile = [64, 16, 16],
      warps = [4, 1], roles = unified, stages = 1, split_k = 1, load = async, repack = none>}
    ins(%q, %k, %v : !x, !x, !x) outs(%o : !x)
  return
}

// -----

// Keys that are also the values are loaded once, into a ring of three stages, two k-tiles ahead.
// CHECK: gpu.func @attention_2x16_f16_tile64x16{{.*}} shared_bytes = 5632,
// CHECK: %[[RING:.*]] = tc_tile.alloc at 4096 : !tc_tile.array<3, <16x16xf16
// CHECK-NOT: tc_tile.alloc
// CHECK-COUNT-2: tc_tile.copy_commit
// CHECK: scf.for %[[K_TILE:[a-z0-9]+]] =
// CHECK: tc_tile.copy_wait pending 1
// CHECK-NEXT: tc_tile.sync
// CHECK: arith.addi %[[K_TILE]], %c2_i32
// CHECK: tc_tile.copy %arg1
// CHECK: tc_tile.copy_commit
// CHECK: tc_tile.mma
// CHECK-NOT: tc_tile.{{copy|sync}}
// CHECK: %[[STAGE:.*]] = arith.remui %[[K_TILE]], %c3_i32
// CHECK: %[[FROM:.*]] = tc_tile.index %[[RING]][%[[STAGE]]]
// CHECK: tc_tile.read %[[FROM]] at 0 {transposed}
!x = memref<1x2x256x16xf16>
func.func @keys_are_values(%q: !x, %k: !x, %o: !x) {
  tensorcore.attention {approximate, schedule = #tensorcore.schedule<instruction = mma_sync, tile = [64, 16, 16],
      warps = [4, 1], roles = unified, stages = 3, split_k = 1, load = async, repack = none>}
    ins(%q, %k, %k : !x, !x, !x) outs(%o : !x)
  return
}
