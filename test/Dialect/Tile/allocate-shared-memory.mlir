// RUN: tc-opt %s --tensorcore-allocate-shared-memory | FileCheck %s

// The widest swizzle goes first and barriers last, so nothing needs padding.
// CHECK: shared_bytes = 16808
func.func @kernel() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
  // CHECK-NEXT: tc_tile.barriers arrivals 1 at 16768
  %0 = tc_tile.barriers arrivals 1 : !tc_tile.barriers<3>
  // CHECK-NEXT: tc_tile.alloc at 16384
  %1 = tc_tile.alloc : !tc_tile.array<3, !tc_tile.buffer<8x8xf16, swizzle 16>>
  // CHECK-NEXT: tc_tile.alloc at 0
  %2 = tc_tile.alloc : !tc_tile.array<2, !tc_tile.buffer<64x64xf16, swizzle 128>>
  // CHECK-NEXT: tc_tile.barriers arrivals 4 at 16792
  %3 = tc_tile.barriers arrivals 4 : !tc_tile.barriers<2>
  return
}
