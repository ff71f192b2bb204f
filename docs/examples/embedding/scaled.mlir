func.func @scaled(%x: tensor<?x64xf32>, %w: tensor<32x64xf32>, %alpha: f32) -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x64xf32>
  %empty = tensor.empty(%rows) : tensor<?x32xf32>
  %y = tensorcore.gemm {transpose_b} ins(%x, %w : tensor<?x64xf32>, tensor<32x64xf32>)
         outs(%empty : tensor<?x32xf32>) alpha(%alpha) -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}
