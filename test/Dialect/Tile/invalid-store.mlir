// RUN: tc-opt %s --split-input-file --verify-diagnostics

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!acc = !tc_tile.fragment<64x64xf16, warps [4, 1] by 4>
!subtile = !tc_tile.fragment<16x64xf16, warps [1, 1] by 1>
func.func @tall_staging(%c: !acc, %to: memref<64x64xf16>, %via: !tc_tile.array<4, !tile>, %i: i32, %aligned: i1) {
  // expected-error @below {{needs staging panels that tile each warp's part}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned through %via {depth = 1 : i32}
      : !acc, memref<64x64xf16>, !tc_tile.array<4, !tile> {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !subtile):
    tc_tile.yield %acc : !subtile
  }
  return
}

// -----

!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
!staging = !tc_tile.array<36, !tc_tile.buffer<16x8xf32, swizzle 32>>
!subtile = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
func.func @segment_too_wide(%c: !acc, %to: memref<64x61xf32>, %via: !staging, %i: i32, %aligned: i1) {
  // expected-error @below {{has too few buffers for its segment}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned through %via {depth = 8 : i32, segment = 64 : i32}
      : !acc, memref<64x61xf32>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !subtile):
    tc_tile.yield %acc : !subtile
  }
  return
}

// -----

!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
!staging = !tc_tile.array<36, !tc_tile.buffer<16x8xf32, swizzle 32>>
!subtile = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
func.func @joined_with_gaps(%c: !acc, %to: memref<64x61xf32, strided<[63, 1]>>, %via: !staging, %i: i32, %aligned: i1) {
  // expected-error @below {{or of joined rows that one warp holds}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned through %via {depth = 9 : i32, segment = 61 : i32, joined}
      : !acc, memref<64x61xf32, strided<[63, 1]>>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !subtile):
    tc_tile.yield %acc : !subtile
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @scalar_region(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16) {
  // expected-error @below {{needs a region of type '(i32, i32, i32, !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>) -> !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>'}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%element: f32, %row: i32, %column: i32):
    tc_tile.yield %y : !f16
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @whole_tile(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16) {
  // expected-error @below {{needs a region of type}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !acc):
    tc_tile.yield %y : !f16
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
func.func @yields_accumulator(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1) {
  // expected-error @below {{needs a region of type}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !f32):
    tc_tile.yield %acc : !f32
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @one_half_of_gated(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16) {
  // expected-error @below {{needs a region of type '(i32, i32, i32, !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>, !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>) ->}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      through %via {depth = 1 : i32, gated} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !f32):
    tc_tile.yield %y : !f16
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @aux_input_not_taken(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16, %aux: memref<16x16xf16>) {
  // expected-error @below {{needs a region of type '(i32, i32, i32, !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>, !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>) ->}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      aux_inputs(%aux : memref<16x16xf16>) aux_aligned(%aligned)
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !f32):
    tc_tile.yield %y : !f16
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @aux_output_not_yielded(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16, %aux: memref<16x16xf16>) {
  // expected-error @below {{-> (!tc_tile.fragment<16x8xf16, warps [1, 1] by 1>, !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>)'}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      aux_outputs(%aux : memref<16x16xf16>) aux_aligned(%aligned)
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !f32):
    tc_tile.yield %y : !f16
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @aux_wider(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16, %aux: memref<16x16xf32>) {
  // expected-error @below {{cannot stage 'memref<16x16xf32>'}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      aux_inputs(%aux : memref<16x16xf32>) aux_aligned(%aligned)
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !f32, %input: !f32):
    tc_tile.yield %y : !f16
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @aux_of_another_rank(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16, %aux: memref<2x16x16xf16>) {
  // expected-error @below {{cannot stage 'memref<2x16x16xf16>'}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      aux_outputs(%aux : memref<2x16x16xf16>) aux_aligned(%aligned)
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !f32):
    tc_tile.yield %y, %y : !f16, !f16
  }
  return
}

// -----

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @aux_without_alignment(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16, %aux: memref<16x16xf16>) {
  // expected-error @below {{needs the alignment of each auxiliary array}}
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      aux_inputs(%aux : memref<16x16xf16>)
      through %via {depth = 1 : i32} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %acc: !f32, %input: !f16):
    tc_tile.yield %y : !f16
  }
  return
}

// -----

// Both halves of a gated tile precede the auxiliary inputs.
!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf16, swizzle 16>>
!f32 = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!f16 = !tc_tile.fragment<16x8xf16, warps [1, 1] by 1>
func.func @valid(%c: !acc, %to: memref<16x16xf16>, %via: !staging, %i: i32, %aligned: i1,
    %y: !f16, %aux: memref<16x16xf16>) {
  tc_tile.store %c to %to[%i, %i] until [%i, %i] aligned %aligned
      aux_inputs(%aux : memref<16x16xf16>) aux_outputs(%aux : memref<16x16xf16>) aux_aligned(%aligned, %aligned)
      through %via {depth = 1 : i32, gated} : !acc, memref<16x16xf16>, !staging {
  ^bb0(%row: i32, %column: i32, %lane: i32, %first: !f32, %second: !f32, %input: !f16):
    tc_tile.yield %y, %input : !f16, !f16
  }
  return
}
