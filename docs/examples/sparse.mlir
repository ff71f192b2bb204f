!weights = tensor<384x1024xf16>
!values = tensor<384x512xf16>
!positions = tensor<16x24x32xi32>

// Prunes to 2:4 and returns the values and the sparsity metadata. Call this once.
func.func @pack(%w: !weights) -> (!values, !positions) {
  %0 = tensor.empty() : !weights
  %pruned = tensorcore.prune ins(%w : !weights) outs(%0 : !weights) -> !weights
  %1 = tensor.empty() : !values
  %2 = tensor.empty() : !positions
  %values, %positions = tensorcore.compress ins(%pruned : !weights)
    outs(%1, %2 : !values, !positions) -> !values, !positions
  return %values, %positions : !values, !positions
}

func.func @layer(%x: tensor<256x1024xf16>, %values: !values, %positions: !positions)
    -> tensor<256x384xf16> {
  %empty = tensor.empty() : tensor<256x384xf16>
  %y = tensorcore.gemm {transpose_b} ins(%x, %values : tensor<256x1024xf16>, !values)
         outs(%empty : tensor<256x384xf16>) sparse_b(%positions : !positions)
         -> tensor<256x384xf16>
  return %y : tensor<256x384xf16>
}
