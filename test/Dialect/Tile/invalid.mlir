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

func.func @launch(%blocks: i64) {
  // expected-error @below {{@launch is not a kernel}}
  tc_host.launch @launch blocks %blocks
  return
}

// -----

func.func @idle_warps() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{must divide all the warps of a kernel}}
  tc_tile.warp_specialize warps [4] groups [1] {
  ^bb0(%team: i32):
  }
  return
}

// -----

func.func @teams() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{5 warps do not form 2 equal groups}}
  tc_tile.warp_specialize warps [5] groups [2] {
  ^bb0(%team: i32):
  }
  return
}

// -----

func.func @registers() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{can only move registers between whole warpgroups}}
  tc_tile.warp_specialize warps [5] groups [1] registers [40] {
  ^bb0(%team: i32):
  }
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!sum = !tc_tile.fragment<64x32xf32, warps [4, 1] by 4>
func.func @multiply(%a: !tile, %c: !sum, %add: i1) {
  // expected-error @below {{has shapes that do not agree}}
  %0 = tc_tile.mma_async %a, %a, %c, %add : !tile, !tile -> !sum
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

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!half = !tc_tile.fragment<64x64xf16, warps [4, 1] by 4>
func.func @store(%c: !half, %to: memref<64x64xf16>, %via: !tc_tile.array<4, !tile>, %i: i32, %aligned: i1) {
  // expected-error @below {{needs staging panels that tile each warp's part}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned through %via {depth = 1 : i32}
      : !half, memref<64x64xf16>, !tc_tile.array<4, !tile> {
  ^bb0(%element: f16, %row: i32, %column: i32):
    tc_tile.yield %element : f16
  }
  return
}

// -----

func.func @warm(%scales: memref<64xf16, strided<[2]>>) {
  // expected-error @below {{needs a static, contiguous memref}}
  tc_tile.prefetch_array %scales : memref<64xf16, strided<[2]>>
  return
}

// -----

!sums = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
!staging = !tc_tile.array<36, !tc_tile.buffer<16x8xf32, swizzle 32>>
func.func @segment_too_wide(%c: !sums, %to: memref<64x61xf32>, %via: !staging, %i: i32, %aligned: i1) {
  // expected-error @below {{has too few buffers for its segment}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned through %via {depth = 8 : i32, segment = 64 : i32}
      : !sums, memref<64x61xf32>, !staging {
  ^bb0(%element: f32, %row: i32, %column: i32):
    tc_tile.yield %element : f32
  }
  return
}

// -----

!sums = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
!staging = !tc_tile.array<36, !tc_tile.buffer<16x8xf32, swizzle 32>>
func.func @joined_with_gaps(%c: !sums, %to: memref<64x61xf32, strided<[63, 1]>>, %via: !staging, %i: i32, %aligned: i1) {
  // expected-error @below {{or of joined rows that one warp holds}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned through %via {depth = 9 : i32, segment = 61 : i32, joined}
      : !sums, memref<64x61xf32, strided<[63, 1]>>, !staging {
  ^bb0(%element: f32, %row: i32, %column: i32):
    tc_tile.yield %element : f32
  }
  return
}

// -----

func.func @checks() {
  // expected-error @below {{needs a location for each message}}
  %record, %first = tc_host.checks ["one", "two"] at ["here"]
  return
}

// -----

func.func @report(%x: i64) {
  // expected-error @below {{has room for only 3 values}}
  tc_tile.report %x of %x, %x, %x (%x, %x, %x, %x)
  return
}
