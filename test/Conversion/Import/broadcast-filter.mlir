// RUN: tc-opt %s --tensorcore-raise | FileCheck %s

// A filter that is the same for each tap still keeps all its taps.
// CHECK: tensorcore.conv {{.*}} : tensor<1x8x16xf16>, tensor<2x16x16xf16>)
func.func @f(%x: tensor<1x8x16xf16>, %w: tensor<16x16xf16>, %y: tensor<1x4x16xf32>) -> tensor<1x4x16xf32> {
  %empty = tensor.empty() : tensor<2x16x16xf16>
  %filter = linalg.broadcast ins(%w : tensor<16x16xf16>) outs(%empty : tensor<2x16x16xf16>) dimensions = [0]
  %result = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>}
    ins(%x, %filter : tensor<1x8x16xf16>, tensor<2x16x16xf16>) outs(%y : tensor<1x4x16xf32>) -> tensor<1x4x16xf32>
  return %result : tensor<1x4x16xf32>
}
