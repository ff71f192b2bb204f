// RUN: tc-opt %s --tensorcore-pipeline --split-input-file --verify-diagnostics

!left = memref<64x64xf16, strided<[128, 1]>>
!right = memref<64x64xf16, strided<[128, 1], offset: 56>>
func.func @overlapping(%all: memref<64x128xf16>) {
  %a = memref.subview %all[0, 0] [64, 64] [1, 1] : memref<64x128xf16> to !left
  %c = memref.subview %all[0, 56] [64, 64] [1, 1] : memref<64x128xf16> to !right
  // expected-error @below {{the result overlaps an operand}}
  tensorcore.gemm ins(%a, %a : !left, !left) outs(%c : !right)
  return
}

// -----

// The spans interleave, but no element is shared.
!left = memref<64x64xf16, strided<[128, 1]>>
!right = memref<64x64xf16, strided<[128, 1], offset: 64>>
func.func @side_by_side(%all: memref<64x128xf16>) {
  %a = memref.subview %all[0, 0] [64, 64] [1, 1] : memref<64x128xf16> to !left
  %c = memref.subview %all[0, 64] [64, 64] [1, 1] : memref<64x128xf16> to !right
  tensorcore.gemm ins(%a, %a : !left, !left) outs(%c : !right)
  return
}

// -----

!x = memref<64x64xf16>
func.func @raised(%a: !x, %b: !x) {
  // expected-remark @below {{its result is one of its inputs}}
  // expected-error @below {{the result overlaps an operand}}
  linalg.matmul ins(%a, %b : !x, !x) outs(%a : !x)
  return
}

// -----

!x = memref<4x2xf32, strided<[5, 2]>>
!y = memref<4x2xf32, strided<[5, 2], offset: 1>>
func.func @even_and_odd_of_five(%a: memref<4x5xf32>) {
  %x = memref.subview %a[0, 0] [4, 2] [1, 2] : memref<4x5xf32> to !x
  %y = memref.subview %a[0, 1] [4, 2] [1, 2] : memref<4x5xf32> to !y
  memref.copy %x, %y : !x to !y
  return
}

// -----

func.func @one_row_in_place(%a: memref<1x4xf32>) {
  linalg.generic {iterator_types = ["parallel", "parallel"],
                  indexing_maps = [affine_map<(i, j) -> (0, j)>, affine_map<(i, j) -> (i, j)>]}
      ins(%a : memref<1x4xf32>) outs(%a : memref<1x4xf32>) {
  ^bb0(%x: f32, %old: f32):
    %y = arith.negf %x : f32
    linalg.yield %y : f32
  }
  return
}

// -----

func.func @transposed(%a: memref<8x8xf32>) {
  // expected-error @below {{the result overlaps an operand}}
  linalg.transpose ins(%a : memref<8x8xf32>) outs(%a : memref<8x8xf32>) permutation = [1, 0]
  return
}

// -----

!x = memref<8xf32, strided<[1]>>
!y = memref<8xf32, strided<[1], offset: 1>>
func.func @shifted(%a: memref<9xf32>) {
  %x = memref.subview %a[0] [8] [1] : memref<9xf32> to !x
  %y = memref.subview %a[1] [8] [1] : memref<9xf32> to !y
  // expected-error @below {{the result overlaps an operand}}
  memref.copy %x, %y : !x to !y
  return
}

// -----

func.func @gathered(%a: memref<8xf32>, %at: memref<8xi32>) {
  // expected-error @below {{the result overlaps an operand}}
  linalg.map ins(%at : memref<8xi32>) outs(%a : memref<8xf32>) (%i: i32, %old: f32) {
    %index = arith.index_cast %i : i32 to index
    %x = memref.load %a[%index] : memref<8xf32>
    linalg.yield %x : f32
  }
  return
}

// -----

!x = memref<16x16xf16, strided<[16, 1]>>
!y = memref<16x16xf16, strided<[16, 1], offset: 16>>
func.func @pruned(%a: memref<17x16xf16>) {
  %x = memref.subview %a[0, 0] [16, 16] [1, 1] : memref<17x16xf16> to !x
  %y = memref.subview %a[1, 0] [16, 16] [1, 1] : memref<17x16xf16> to !y
  // expected-error @below {{the result overlaps an operand}}
  tensorcore.prune ins(%x : !x) outs(%y : !y)
  return
}

// -----

!one = memref<f32, strided<[]>>
func.func @two_results(%a: memref<16x16xf16>, %c: memref<16x16xf32>) {
  %amax = memref.subview %c[0, 0] [1, 1] [1, 1] : memref<16x16xf32> to !one
  // expected-error @below {{the result overlaps an operand}}
  tensorcore.gemm ins(%a, %a : memref<16x16xf16>, memref<16x16xf16>) outs(%c : memref<16x16xf32>) amax(%amax : !one)
  return
}

// -----

func.func @broadcast(%a: memref<8xf32>, %y: memref<8xf32, strided<[0]>>) {
  // expected-error @below {{cannot be compiled for a result with a stride of 0}}
  memref.copy %a, %y : memref<8xf32> to memref<8xf32, strided<[0]>>
  return
}
