// A linear layer: y = x * transpose(w).
func.func @linear(%x: tensor<512x4096xbf16>, %w: tensor<6144x4096xbf16>) -> tensor<512x6144xbf16> {
  %empty = tensor.empty() : tensor<512x6144xbf16>
  %y = tensorcore.gemm {transpose_b}
         ins(%x, %w : tensor<512x4096xbf16>, tensor<6144x4096xbf16>)
         outs(%empty : tensor<512x6144xbf16>) -> tensor<512x6144xbf16>
  return %y : tensor<512x6144xbf16>
}
