!codes = tensor<256x512xi8>
!words = tensor<256x64xi32>
!groups = tensor<256x4xf16>

// Packs the 4-bit codes. Call this once, and keep its result.
func.func private @pack(%codes: !codes) -> !words {
  %empty = tensor.empty() : !words
  %words = tensorcore.pack ins(%codes : !codes) outs(%empty : !words) -> !words
  return %words : !words
}

// Each group of 128 weights along K shares a scale and a zero point.
func.func @linear(%x: tensor<?x512xf16>, %words: !words, %scales: !groups, %zeros: !groups)
    -> tensor<?x256xf16> {
  %0 = tensor.empty() : !codes
  %codes = tensorcore.unpack ins(%words : !words) outs(%0 : !codes) -> !codes
  %grouped = tensor.expand_shape %codes [[0], [1, 2]] output_shape [256, 4, 128]
    : !codes into tensor<256x4x128xi8>
  %1 = tensor.empty() : tensor<256x4x128xf16>
  %real = linalg.generic {
      indexing_maps = [affine_map<(n, g, k) -> (n, g, k)>, affine_map<(n, g, k) -> (n, g)>,
                       affine_map<(n, g, k) -> (n, g)>, affine_map<(n, g, k) -> (n, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%grouped, %scales, %zeros : tensor<256x4x128xi8>, !groups, !groups)
      outs(%1 : tensor<256x4x128xf16>) {
  ^bb0(%code: i8, %scale: f16, %zero: f16, %old: f16):
    %number = arith.uitofp %code : i8 to f16
    %centred = arith.subf %number, %zero : f16
    %weight = arith.mulf %centred, %scale : f16
    linalg.yield %weight : f16
  } -> tensor<256x4x128xf16>
  %w = tensor.collapse_shape %real [[0], [1, 2]] : tensor<256x4x128xf16> into tensor<256x512xf16>

  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?x512xf16>
  %2 = tensor.empty(%m) : tensor<?x256xf16>
  %y = tensorcore.gemm {transpose_b} ins(%x, %w : tensor<?x512xf16>, tensor<256x512xf16>)
         outs(%2 : tensor<?x256xf16>) -> tensor<?x256xf16>
  return %y : tensor<?x256xf16>
}
