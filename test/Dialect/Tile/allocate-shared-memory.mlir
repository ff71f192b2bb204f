// RUN: tc-opt %s --tensorcore-allocate-shared-memory --split-input-file --verify-diagnostics | FileCheck %s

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

// -----

// CHECK-LABEL: @as_planned
// CHECK-SAME: shared_bytes = 136,
func.func @as_planned() attributes {
    tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, shared_bytes = 136, dependent_launch = false>} {
  %0 = tc_tile.alloc : !tc_tile.array<1, !tc_tile.buffer<8x8xf16, swizzle 16>>
  %1 = tc_tile.barriers arrivals 1 : !tc_tile.barriers<1>
  return
}

// -----

// expected-error @below {{the kernel allocates 136 bytes of shared memory, but 128 were planned}}
func.func @more_than_planned() attributes {
    tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, shared_bytes = 128, dependent_launch = false>} {
  %0 = tc_tile.alloc : !tc_tile.array<1, !tc_tile.buffer<8x8xf16, swizzle 16>>
  %1 = tc_tile.barriers arrivals 1 : !tc_tile.barriers<1>
  return
}

// -----

// A plan that is too large fits, but has misled the search about occupancy.
// expected-error @below {{the kernel allocates 128 bytes of shared memory, but 136 were planned}}
func.func @less_than_planned() attributes {
    tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, shared_bytes = 136, dependent_launch = false>} {
  %0 = tc_tile.alloc : !tc_tile.array<1, !tc_tile.buffer<8x8xf16, swizzle 16>>
  return
}

// -----

gpu.module @kernels [#nvvm.target<chip = "sm_86">] {
  // expected-error @below {{the kernel allocates 106496 bytes of shared memory, and sm_86 has 101376}}
  gpu.func @more_than_the_chip() kernel
      attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
    %0 = tc_tile.alloc : !tc_tile.array<13, !tc_tile.buffer<64x64xf16, swizzle 128>>
    gpu.return
  }
}
