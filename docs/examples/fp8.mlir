// An fp8 linear layer with block scales. x has one scale for each 1 x 128 block,
// and w has one for each 128 x 128 block.
func.func @fp8(%x: tensor<256x1024xf8E4M3FN>, %w: tensor<384x1024xf8E4M3FN>,
               %x_scales: tensor<256x8xf32>, %w_scales: tensor<3x8xf32>) -> tensor<256x384xbf16> {
  %empty = tensor.empty() : tensor<256x384xbf16>
  %y = tensorcore.gemm {transpose_b}
         ins(%x, %w : tensor<256x1024xf8E4M3FN>, tensor<384x1024xf8E4M3FN>)
         outs(%empty : tensor<256x384xbf16>)
         scale_a(%x_scales : tensor<256x8xf32>) scale_b(%w_scales : tensor<3x8xf32>)
         -> tensor<256x384xbf16>
  return %y : tensor<256x384xbf16>
}
