!codes = tensor<32x256xi8>
!words = tensor<32x32xi32>
!groups = tensor<32x2xf16>

// Call this once, and keep its result.
func.func private @pack(%codes: !codes) -> !words {
  %empty = tensor.empty() : !words
  %words = tensorcore.pack ins(%codes : !codes) outs(%empty : !words) -> !words
  return %words : !words
}

// Each 128 weights of a row share a scale and a zero point.
func.func @linear(%x: tensor<?x256xf16>, %words: !words, %scales: !groups, %zeros: !groups)
    -> tensor<?x32xf16> {
  %0 = tensor.empty() : !codes
  %codes = tensorcore.unpack ins(%words : !words) outs(%0 : !codes) -> !codes
  %grouped = tensor.expand_shape %codes [[0], [1, 2]] output_shape [32, 2, 128]
    : !codes into tensor<32x2x128xi8>
  %1 = tensor.empty() : tensor<32x2x128xf16>
  %real = linalg.generic {
      indexing_maps = [affine_map<(n, g, k) -> (n, g, k)>, affine_map<(n, g, k) -> (n, g)>,
                       affine_map<(n, g, k) -> (n, g)>, affine_map<(n, g, k) -> (n, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%grouped, %scales, %zeros : tensor<32x2x128xi8>, !groups, !groups)
      outs(%1 : tensor<32x2x128xf16>) {
  ^bb0(%code: i8, %scale: f16, %zero: f16, %old: f16):
    %number = arith.uitofp %code : i8 to f16
    %centred = arith.subf %number, %zero : f16
    %weight = arith.mulf %centred, %scale : f16
    linalg.yield %weight : f16
  } -> tensor<32x2x128xf16>
  %w = tensor.collapse_shape %real [[0], [1, 2]] : tensor<32x2x128xf16> into tensor<32x256xf16>

  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?x256xf16>
  %2 = tensor.empty(%m) : tensor<?x32xf16>
  %y = tensorcore.gemm {transpose_b} ins(%x, %w : tensor<?x256xf16>, tensor<32x256xf16>)
         outs(%2 : tensor<?x32xf16>) -> tensor<?x32xf16>
  return %y : tensor<?x32xf16>
}
