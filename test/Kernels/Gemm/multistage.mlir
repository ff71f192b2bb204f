// DEFINE: %{tile} = tc-opt %s --tensorcore-set-target=chip=sm_80 --tensorcore-resolve-precision \
// DEFINE:   --tensorcore-select-instruction --tensorcore-select-tiles --tensorcore-select-layouts \
// DEFINE:   --tensorcore-to-tile
// RUN: %{tile} | FileCheck %s
// RUN: %{tile} --tensorcore-lower-rings | FileCheck %s --check-prefix=PIPELINE --implicit-check-not=barrier

// CHECK: blocks_per_sm = 2

// A k-tile reads one k-block ahead, and enters the next stage before its last MMA.
// CHECK: tc_tile.zeros
// CHECK: scf.for
// CHECK: tc_tile.read {{.*}} at 16
// CHECK: tc_tile.acquire
// Only M is ragged.
// CHECK: tc_tile.copy {{.*}} part 0 of 1 {asynchronous, columns_inside}
// CHECK: tc_tile.copy {{.*}} part 0 of 1 {asynchronous, columns_inside, rows_inside}
// CHECK: tc_tile.mma
// CHECK: tc_tile.commit
// CHECK: tc_tile.wait {{.*}} {ahead = 2 : i32}
// CHECK: tc_tile.read {{.*}} at 0 {transposed}
// CHECK: tc_tile.mma
// CHECK: tc_tile.release

// The last k-tiles copy nothing, and the next work tile's first copies precede the store.
// CHECK: scf.for
// CHECK-NOT: tc_tile.copy
// CHECK: scf.if
// CHECK: tc_tile.copy
// CHECK: tc_tile.store

// PIPELINE: tc_tile.mma
// PIPELINE: tc_tile.copy_commit {asynchronous}
// PIPELINE: tc_tile.copy_wait pending 2
// PIPELINE-NEXT: tc_tile.sync
func.func @f(%a: memref<500x512xf16>, %b: memref<512x512xf16>, %c: memref<500x512xf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [128, 128, 32], warps = [2, 2], stages = 4, split_k = 1, stream_k = 0>}
    ins(%a, %b : memref<500x512xf16>, memref<512x512xf16>) outs(%c : memref<500x512xf16>)
  return
}
