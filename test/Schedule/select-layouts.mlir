// RUN: tc-opt %s --tensorcore-select-layouts --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @widest
// CHECK: load = tma, repack = both, store = tma, swizzles = [128, 128, 128]>
func.func @widest(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<tile = [64, 64, 64], warps = [4, 1], roles = cooperative, stages = 3, cluster = [1, 1], raster = 1>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

// A has rows of 32 elements, and B and the result of 48, which is too narrow for TMA.
// CHECK-LABEL: @narrow
// CHECK: store = plain, swizzles = [64, 32, 32]>
func.func @narrow(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<tile = [64, 48, 32], warps = [4, 1], roles = cooperative, stages = 3, cluster = [1, 1], raster = 1>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

// CHECK-LABEL: @transposed
// CHECK: swizzles = [128, 64, 64]>
func.func @transposed(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>) {
  tensorcore.gemm {transpose_a, transpose_b, precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<tile = [64, 48, 32], warps = [4, 1], roles = cooperative, stages = 3, cluster = [1, 1], raster = 1>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
  return
}

// -----

// TMA would write past the end of each row.
// CHECK-LABEL: @ragged_rows
// CHECK: store = plain
func.func @ragged_rows(%a: memref<64x64xf16>, %b: memref<64x61xf16, strided<[64, 1]>>, %c: memref<64x61xf16, strided<[64, 1]>>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<tile = [64, 64, 64], warps = [4, 1], roles = cooperative, stages = 3, cluster = [1, 1], raster = 1>}
    ins(%a, %b : memref<64x64xf16>, memref<64x61xf16, strided<[64, 1]>>) outs(%c : memref<64x61xf16, strided<[64, 1]>>)
  return
}

// -----

// CHECK-LABEL: @pinned
// CHECK: store = plain, swizzles = [16, 32, 64]>
func.func @pinned(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<tile = [64, 64, 64], warps = [4, 1], roles = cooperative, stages = 3, cluster = [1, 1], raster = 1, store = plain, swizzles = [16, 32, 64]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @too_early(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the tiles are not chosen; run tensorcore-select-tiles first}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}
