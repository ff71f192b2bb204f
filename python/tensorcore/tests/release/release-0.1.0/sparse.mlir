!weights = tensor<48x128xf16>
!values = tensor<48x64xf16>
!positions = tensor<2x3x32xi32>

// Run once: it drops half of the weights.
func.func @pack(%w: !weights) -> (!values, !positions) {
  %0 = tensor.empty() : !weights
  %pruned = tensorcore.prune ins(%w : !weights) outs(%0 : !weights) -> !weights
  %1 = tensor.empty() : !values
  %2 = tensor.empty() : !positions
  %values, %positions = tensorcore.compress ins(%pruned : !weights)
    outs(%1, %2 : !values, !positions) -> !values, !positions
  return %values, %positions : !values, !positions
}

func.func @layer(%x: tensor<24x128xf16>, %values: !values, %positions: !positions)
    -> tensor<24x48xf32> {
  %empty = tensor.empty() : tensor<24x48xf32>
  %y = tensorcore.gemm {transpose_b} ins(%x, %values : tensor<24x128xf16>, !values)
         outs(%empty : tensor<24x48xf32>) sparse_b(%positions : !positions)
         -> tensor<24x48xf32>
  return %y : tensor<24x48xf32>
}
