// RUN: tc-opt %s --split-input-file --tensorcore-set-target="chip=sm_90a l2-kib=64" \
// RUN:   --tensorcore-resolve-precision --tensorcore-select-tiles --tensorcore-select-layouts \
// RUN:   --tensorcore-to-tile --tensorcore-overlap-launches --cse \
// RUN:   | FileCheck %s --implicit-check-not=is_settled

!x = memref<8x512xf16>
!w = memref<512x512xf16>
#pins = #tensorcore.schedule<tile = [64, 8, 64], cluster = [1, 1], swap = true, stages = 4, split_k = 1, repack = none>

// Only a launch after the first may read its weights early. The two launches
// share a kernel, so it is told by a parameter. Those weights exceed L2.
// CHECK: gpu.func @gemm_8x512x512{{.*}}, %[[SETTLED:arg[0-9]+]]: i32
// CHECK: arith.cmpi ne, %[[SETTLED]]
// CHECK: tc_tile.load {{.*}}evict_first
// CHECK: tc_tile.await_prior_kernel
// CHECK-LABEL: func.func @chain
// CHECK: tc_host.launch {{.*}} ins({{.*}}, %c0_i32{{[_0-9]*}} :
// CHECK: tc_host.launch {{.*}} ins({{.*}}, %c1_i32{{[_0-9]*}} :
func.func @chain(%x: !x, %v: !w, %w: !w, %y: !x, %z: !x) {
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %v : !x, !w) outs(%y : !x)
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%y, %w : !x, !w) outs(%z : !x)
  return
}

// -----

!x = memref<8x8xf16>
#pins = #tensorcore.schedule<tile = [64, 8, 64], cluster = [1, 1], swap = true, stages = 4, split_k = 1, repack = none>

// The second GEMM's weights are the first one's result, so no launch loads early.
// CHECK: gpu.func @gemm_8x8x8
// CHECK: %[[NEVER:.*]] = arith.constant false
// CHECK: arith.andi %[[NEVER]],
// CHECK-LABEL: func.func @written
func.func @written(%x: !x, %w: !x, %y: !x, %z: !x) {
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %w : !x, !x) outs(%y : !x)
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %y : !x, !x) outs(%z : !x)
  return
}

// -----

!x = memref<8x512xf16>
!w = memref<512x512xf16>

// These weights exceed L2 too, but a lone GEMM has no activations to keep there.
// CHECK-LABEL: gpu.func @gemm_8x512x512
// CHECK-NOT: evict_first
// CHECK: func.func @lone
func.func @lone(%x: !x, %w: !w, %y: !x) {
  tensorcore.gemm ins(%x, %w : !x, !w) outs(%y : !x)
  return
}
