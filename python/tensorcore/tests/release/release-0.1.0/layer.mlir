// Its host code binds arrays and a scalar, and has a constant and a temporary.
func.func @layer(%x: tensor<?x64xf16> {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 64>]},
                 %w: tensor<8x64xf16>, %alpha: f32) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x64xf16>
  %bias = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32>
  %empty = tensor.empty(%rows) : tensor<?x8xf32>
  %biases = linalg.broadcast ins(%bias : tensor<8xf32>) outs(%empty : tensor<?x8xf32>) dimensions = [0]
  %product = tensorcore.gemm {transpose_b} ins(%x, %w : tensor<?x64xf16>, tensor<8x64xf16>)
               outs(%empty : tensor<?x8xf32>) alpha(%alpha) -> tensor<?x8xf32>
  %y = arith.addf %product, %biases : tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}
