// Two layers with a bias and a ReLU between them, for up to 4096 rows.

func.func @mlp(
    %x: tensor<?x256xbf16> {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 4096>]},
    %up: tensor<512x256xbf16>, %bias: tensor<512xf32>, %down: tensor<256x512xbf16>)
    -> tensor<?x256xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x256xbf16>

  %wide = tensor.empty(%rows) : tensor<?x512xbf16>
  %hidden = tensorcore.gemm {transpose_b}
      ins(%x, %up : tensor<?x256xbf16>, tensor<512x256xbf16>)
      outs(%wide : tensor<?x512xbf16>)
      extras(%bias : tensor<512xf32>) maps [affine_map<(m, n) -> (n)>]
      epilogue {
      ^bb0(%sum: f32, %shift: f32, %old: bf16):
        %shifted = arith.addf %sum, %shift : f32
        %relu = arith.maximumf %shifted, %zero : f32
        %rounded = arith.truncf %relu : f32 to bf16
        tensorcore.yield %rounded : bf16
      } -> tensor<?x512xbf16>

  %narrow = tensor.empty(%rows) : tensor<?x256xbf16>
  %y = tensorcore.gemm {transpose_b}
      ins(%hidden, %down : tensor<?x512xbf16>, tensor<256x512xbf16>)
      outs(%narrow : tensor<?x256xbf16>) -> tensor<?x256xbf16>
  return %y : tensor<?x256xbf16>
}
