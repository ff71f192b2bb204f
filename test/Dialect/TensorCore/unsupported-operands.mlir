// RUN: tc-opt %s --tensorcore-resolve-precision --tensorcore-select-tiles --split-input-file --verify-diagnostics

func.func @dynamic(%a: memref<?x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{operand a, 'memref<?x64xf16>', must have a static shape}}
  tensorcore.gemm
    ins(%a, %b : memref<?x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @empty(%a: memref<64x0xf16>, %b: memref<0x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{must have between 1 and 2^30 rows and columns}}
  tensorcore.gemm
    ins(%a, %b : memref<64x0xf16>, memref<0x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @huge(%a: memref<1073741824x1073741824xf16>, %b: memref<1073741824x1073741824xf16>, %c: memref<1073741824x1073741824xf16>) {
  // expected-error @below {{must span at most 2^39 bytes}}
  tensorcore.gemm
    ins(%a, %b : memref<1073741824x1073741824xf16>, memref<1073741824x1073741824xf16>) outs(%c : memref<1073741824x1073741824xf16>)
  return
}

// -----

func.func @column_major(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16, strided<[1, 64]>>) {
  // expected-error @below {{must have contiguous rows that do not overlap}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16, strided<[1, 64]>>)
  return
}

// -----

func.func @unaligned(%a: memref<64x64xf16>, %b: memref<64x64xf16, strided<[68, 1]>>, %c: memref<64x64xf16>) {
  // expected-error @below {{must have rows that start on 16-byte boundaries, but they are 136 bytes apart}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16, strided<[68, 1]>>) outs(%c : memref<64x64xf16>)
  return
}

// -----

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
