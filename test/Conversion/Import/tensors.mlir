// RUN: tc-opt %s --tensorcore-raise --canonicalize --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg.

// CHECK-LABEL: @transposed_and_widened
// CHECK: tensorcore.gemm {transpose_b} ins(%arg0, %arg1 : tensor<?x32xf16>, tensor<48x32xf16>)
// CHECK-SAME: -> tensor<?x48xf32>
func.func @transposed_and_widened(%x: tensor<?x32xf16>, %w: tensor<48x32xf16>) -> tensor<?x48xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x32xf16>
  %0 = tensor.empty() : tensor<32x48xf16>
  %wt = linalg.transpose ins(%w : tensor<48x32xf16>) outs(%0 : tensor<32x48xf16>) permutation = [1, 0]
  %1 = tensor.empty() : tensor<32x48xf32>
  %wide = linalg.copy ins(%wt : tensor<32x48xf16>) outs(%1 : tensor<32x48xf32>) -> tensor<32x48xf32>
  %2 = tensor.empty(%m) : tensor<?x48xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%2 : tensor<?x48xf32>) -> tensor<?x48xf32>
  %y = linalg.matmul ins(%x, %wide : tensor<?x32xf16>, tensor<32x48xf32>)
         outs(%zeros : tensor<?x48xf32>) -> tensor<?x48xf32>
  return %y : tensor<?x48xf32>
}

// CHECK-LABEL: @outs_is_added
// CHECK: %[[GEMM:.*]] = tensorcore.gemm {transpose_a} ins(%arg0, %arg1 :
// CHECK: linalg.generic {{.*}} ins(%arg2, %[[GEMM]] :
// CHECK: arith.addi
// CHECK: linalg.yield
func.func @outs_is_added(%a: tensor<32x16xi8>, %b: tensor<32x48xi8>, %c: tensor<16x48xi32>) -> tensor<16x48xi32> {
  %y = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>,
                                      affine_map<(m, n, k) -> (m, n)>]
         ins(%a, %b : tensor<32x16xi8>, tensor<32x48xi8>) outs(%c : tensor<16x48xi32>) -> tensor<16x48xi32>
  return %y : tensor<16x48xi32>
}

// The batch merges into M, and the weights are not copied.
// CHECK-LABEL: @broadcast_weights
// CHECK: %[[ROWS:.*]] = tensor.collapse_shape %arg0
// CHECK: tensorcore.gemm ins(%[[ROWS]], %arg1 : tensor<64x32xbf16>, tensor<32x48xbf16>)
func.func @broadcast_weights(%x: tensor<4x16x32xbf16>, %w: tensor<32x48xbf16>) -> tensor<4x16x48xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4x16x48xf32>
  %0 = tensor.empty() : tensor<4x32x48xbf16>
  %all = linalg.broadcast ins(%w : tensor<32x48xbf16>) outs(%0 : tensor<4x32x48xbf16>) dimensions = [0]
  %y = linalg.batch_matmul ins(%x, %all : tensor<4x16x32xbf16>, tensor<4x32x48xbf16>)
         outs(%zeros : tensor<4x16x48xf32>) -> tensor<4x16x48xf32>
  return %y : tensor<4x16x48xf32>
}

// CHECK-LABEL: @generic_with_two_reductions
// CHECK: tensorcore.gemm {transpose_b} ins({{.*}} : tensor<16x64xf16>, tensor<48x64xf16>)
func.func @generic_with_two_reductions(%a: tensor<16x2x32xf16>, %b: tensor<48x2x32xf16>) -> tensor<16x48xf32> {
  %zeros = arith.constant dense<0.0> : tensor<16x48xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(j, n, k, m) -> (n, j, k)>, affine_map<(j, n, k, m) -> (m, j, k)>,
                       affine_map<(j, n, k, m) -> (m, n)>],
      iterator_types = ["reduction", "parallel", "reduction", "parallel"]}
      ins(%b, %a : tensor<48x2x32xf16>, tensor<16x2x32xf16>) outs(%zeros : tensor<16x48xf32>) {
  ^bb0(%p: f16, %q: f16, %acc: f32):
    %0 = arith.extf %p : f16 to f32
    %1 = arith.extf %q : f16 to f32
    %2 = arith.mulf %1, %0 : f32
    %3 = arith.addf %2, %acc : f32
    linalg.yield %3 : f32
  } -> tensor<16x48xf32>
  return %y : tensor<16x48xf32>
}

// CHECK-LABEL: @padded_convolution
// CHECK-NOT: tensor.pad
// CHECK: tensorcore.conv {{.*}}strides = [2, 2]{{.*}}padding = [1, 1]{{.*}} ins(%arg0, %arg1 :
func.func @padded_convolution(%x: tensor<2x8x9x9xf16>, %w: tensor<16x8x3x3xf16>) -> tensor<2x16x5x5xf32> {
  %zero = arith.constant 0.0 : f16
  %zeros = arith.constant dense<0.0> : tensor<2x16x5x5xf32>
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %row: index, %column: index):
    tensor.yield %zero : f16
  } : tensor<2x8x9x9xf16> to tensor<2x8x11x11xf16>
  %y = linalg.conv_2d_nchw_fchw {strides = dense<2> : tensor<2xi64>}
         ins(%padded, %w : tensor<2x8x11x11xf16>, tensor<16x8x3x3xf16>)
         outs(%zeros : tensor<2x16x5x5xf32>) -> tensor<2x16x5x5xf32>
  return %y : tensor<2x16x5x5xf32>
}

// CHECK-LABEL: @padded_with_ones
// CHECK: %[[PADDED:.*]] = tensor.pad
// CHECK: tensorcore.conv {{.*}} ins(%[[PADDED]], %arg1 :
func.func @padded_with_ones(%x: tensor<2x9x8xf16>, %w: tensor<3x8x16xf16>) -> tensor<2x9x16xf32> {
  %one = arith.constant 1.0 : f16
  %zeros = arith.constant dense<0.0> : tensor<2x9x16xf32>
  %padded = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%n: index, %at: index, %c: index):
    tensor.yield %one : f16
  } : tensor<2x9x8xf16> to tensor<2x11x8xf16>
  %y = linalg.conv_1d_nwc_wcf ins(%padded, %w : tensor<2x11x8xf16>, tensor<3x8x16xf16>)
         outs(%zeros : tensor<2x9x16xf32>) -> tensor<2x9x16xf32>
  return %y : tensor<2x9x16xf32>
}
