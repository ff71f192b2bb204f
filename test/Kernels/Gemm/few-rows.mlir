// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-resolve-precision \
// RUN:   --tensorcore-select-tiles --tensorcore-select-layouts --tensorcore-to-tile | FileCheck %s

!x = memref<1x512xbf16>
!w = memref<256x512xbf16>
!y = memref<1x256xbf16>
#pinned = #tensorcore.schedule<tile = [64, 32, 64], split_k = 1>

// A stage holds eight rows of A.
// CHECK: tc_tile.buffer<8x64
func.func @one_row(%x: !x, %w: !w, %y: !y) {
  tensorcore.gemm {transpose_b, schedule = #pinned} ins(%x, %w : !x, !w) outs(%y : !y)
  return
}
