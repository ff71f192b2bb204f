// A GEMM with part of its schedule pinned. The passes choose the rest.
#schedule = #tensorcore.schedule<tile = [128, 256, 64], warps = [8, 1], stages = 4, cluster = [2, 1]>

func.func @pinned(%x: tensor<512x256xbf16>, %w: tensor<768x256xbf16>) -> tensor<512x768xbf16> {
  %empty = tensor.empty() : tensor<512x768xbf16>
  %y = tensorcore.gemm {transpose_b, schedule = #schedule}
         ins(%x, %w : tensor<512x256xbf16>, tensor<768x256xbf16>)
         outs(%empty : tensor<512x768xbf16>) -> tensor<512x768xbf16>
  return %y : tensor<512x768xbf16>
}
