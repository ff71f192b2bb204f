// RUN: tc-opt %s --tensorcore-resolve-precision | FileCheck %s
// RUN: tc-opt %s --tensorcore-resolve-precision=precision=fast | FileCheck %s

// CHECK-LABEL: @unwritten
// CHECK: {precision = #tensorcore.precision<multiply = f16, accumulate = f32>}
func.func @unwritten(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK-LABEL: @mode
// CHECK: <multiply = bf16, accumulate = f32>
func.func @mode(%a: tensor<64x64xbf16>, %b: tensor<64x64xbf16>, %c: tensor<64x64xbf16>) -> tensor<64x64xbf16> {
  %y = tensorcore.gemm {precision = #tensorcore.precision<fast>}
    ins(%a, %b : tensor<64x64xbf16>, tensor<64x64xbf16>) outs(%c : tensor<64x64xbf16>) -> tensor<64x64xbf16>
  return %y : tensor<64x64xbf16>
}

// CHECK-LABEL: @pinned
// CHECK: <multiply = f16, accumulate = f64>
func.func @pinned(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f64>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}
