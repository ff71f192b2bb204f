// RUN: tc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{not a whole number of swizzle patterns}}
!t = !tc_tile.buffer<64x32xf16, swizzle 128>

// -----

// expected-error @below {{a tile cannot hold 'index'}}
!t = !tc_tile.buffer<64x64xindex, swizzle 128>

// -----

// expected-error @below {{the size must be positive}}
!t = !tc_tile.barriers<0>

// -----

// expected-error @below {{each warp must hold a whole number of 16x8 blocks}}
!t = !tc_tile.fragment<64x64xf32, warps [8, 1] by 4>

// -----

// expected-error @below {{no chip runs clusters of 1 blocks of 33 warps}}
#k = #tc_tile.kernel<warps = 33, cluster = 1, dependent_launch = false>

// -----

func.func @idle_warps() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{must divide all the warps of a kernel}}
  tc_tile.warp_specialize warps [4] groups [1] {
  ^bb0(%group: i32):
  }
  return
}

// -----

func.func @groups() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{5 warps do not form 2 equal groups}}
  tc_tile.warp_specialize warps [5] groups [2] {
  ^bb0(%group: i32):
  }
  return
}

// -----

func.func @registers() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{can only move registers between whole warpgroups}}
  tc_tile.warp_specialize warps [5] groups [1] registers [40] {
  ^bb0(%group: i32):
  }
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!acc = !tc_tile.fragment<64x32xf32, warps [4, 1] by 4>
func.func @multiply(%a: !tile, %c: !acc, %add: i1) {
  // expected-error @below {{has shapes that do not agree}}
  %0 = tc_tile.mma_async %a, %a, %c, %add : !tile, !tile -> !acc
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @load(%map: !tc_tile.tensor_map<!tile>, %to: !tile, %i: i32) {
  // expected-error @below {{needs a tensor map of '!tc_tile.buffer<32x64xf16, swizzle 128>'}}
  tc_tile.load %map[%i, %i] into %to {multicast = 2 : i32} : !tc_tile.tensor_map<!tile>, !tile
  return
}

// -----

func.func @prefetch(%scales: memref<64xf16, strided<[2]>>) {
  // expected-error @below {{needs a static, contiguous memref}}
  tc_tile.prefetch_array %scales : memref<64xf16, strided<[2]>>
  return
}

// -----

func.func @report(%x: i64) {
  // expected-error @below {{has room for only 3 values}}
  tc_tile.report %x of %x, %x, %x (%x, %x, %x, %x)
  return
}
