// RUN: tc-opt %s --tensorcore-set-target=chip=sm_80 --tensorcore-to-tile --mlir-print-local-scope \
// RUN:   --tensorcore-allocate-shared-memory | FileCheck %s --implicit-check-not=tc_tile.pipeline

// The plan is exact: 2 KiB for Q, 512 bytes each for K and V, and 2 KiB of staging.
// CHECK: gpu.func @attention_2x16_f16_tile64x16{{.*}}<warps = 4, cluster = 1, shared_bytes = 5120,
// CHECK: tc_tile.copy %arg0{{.*}} into %[[Q:[0-9]+]] {{.*}}{asynchronous
// CHECK: tc_tile.copy %arg1{{.*}} into %[[K:[0-9]+]]

// V loads during QK^T.
// CHECK: scf.for
// CHECK-NEXT: tc_tile.copy_wait pending 0
// CHECK-NEXT: tc_tile.sync
// CHECK: tc_tile.copy %arg2{{.*}} into %[[V:[0-9]+]]
// CHECK-DAG: tc_tile.read %[[Q]] at 0 :
// CHECK-DAG: tc_tile.read %[[K]] at 0 :
// CHECK: %[[SCORES:.*]] = tc_tile.mma

// The next K loads during the softmax and PV, once every warp has read this one.
// CHECK-NEXT: tc_tile.copy_wait pending 0
// CHECK-NEXT: tc_tile.sync
// CHECK: tc_tile.copy %arg1{{.*}} into %[[K]]
// CHECK: tc_tile.elements %[[SCORES]]

// P stays in registers, as the A operand of PV.
// CHECK: %[[P:.*]] = tc_tile.from_elements {{.*}} -> !tc_tile.operand<64x16xf16
// CHECK: %[[VALUES:.*]] = tc_tile.read %[[V]] at 0 {transposed}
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
