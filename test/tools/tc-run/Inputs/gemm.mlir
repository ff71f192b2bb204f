func.func @gemm(%a: tensor<5x16xf16>, %b: tensor<16x24xf16>) -> tensor<5x24xbf16> {
  %empty = tensor.empty() : tensor<5x24xbf16>
  %c = tensorcore.gemm ins(%a, %b : tensor<5x16xf16>, tensor<16x24xf16>)
         outs(%empty : tensor<5x24xbf16>) -> tensor<5x24xbf16>
  return %c : tensor<5x24xbf16>
}
