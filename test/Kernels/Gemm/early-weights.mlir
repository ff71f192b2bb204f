// RUN: tc-opt %s --split-input-file --tensorcore-set-target=chip=sm_90a --tensorcore-resolve-precision \
// RUN:   --tensorcore-select-tiles --tensorcore-select-layouts --tensorcore-to-tile | FileCheck %s

!x = memref<1x512xbf16>
!w = memref<256x512xbf16>
!y = memref<1x256xbf16>
#pinned = #tensorcore.schedule<tile = [64, 32, 64], split_k = 1>

// A stage holds eight rows of A, and its weights come ahead of the wait.
// CHECK: tc_tile.buffer<8x64
// CHECK-LABEL: gpu.func
// CHECK: %[[STAGE:.*]]:2 = tc_tile.acquire
// CHECK-NOT: tc_tile.await_prior_kernel
// CHECK: tc_tile.load {{.*}} into %[[STAGE]]#1
// CHECK-NOT: tc_tile.load
// CHECK: tc_tile.await_prior_kernel
// CHECK: func.func @after_a_kernel
func.func @after_a_kernel(%given: !x, %w: !w, %y: !y) {
  %x = memref.alloc() : !x
  memref.copy %given, %x : !x to !x
  tensorcore.gemm {transpose_b, schedule = #pinned} ins(%x, %w : !x, !w) outs(%y : !y)
  return
}

// -----

!x = memref<1x512xbf16>
!w = memref<256x512xbf16>
!y = memref<1x256xbf16>

// The caller's last kernel may still be writing the weights.
// CHECK-LABEL: gpu.func
// CHECK-NOT: tc_tile.load
// CHECK: tc_tile.await_prior_kernel
// CHECK: func.func @first_kernel
func.func @first_kernel(%x: !x, %w: !w, %y: !y) {
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<split_k = 1, stream_k = 0>}
    ins(%x, %w : !x, !w) outs(%y : !y)
  return
}

// -----

!x = memref<1x512xbf16>
!w = memref<256x512xbf16>
!y = memref<1x256xbf16>

// CHECK-LABEL: gpu.func
// CHECK-NOT: tc_tile.load
// CHECK: tc_tile.await_prior_kernel
// CHECK: func.func @written_weights
func.func @written_weights(%given: !x, %new: !w, %w: !w, %y: !y) {
  %x = memref.alloc() : !x
  memref.copy %given, %x : !x to !x
  memref.copy %new, %w : !w to !w
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<split_k = 1, stream_k = 0>}
    ins(%x, %w : !x, !w) outs(%y : !y)
  return
}
