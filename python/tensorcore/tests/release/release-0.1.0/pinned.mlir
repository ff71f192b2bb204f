// Schedules with every field pinned, for a product, a convolution and an attention.
module attributes {tensorcore.target = #tensorcore.target<chip = "sm_90a", sm_count = 4>} {
  func.func @gemm(%a: memref<136x192xbf16>, %b: memref<72x192xbf16>, %c: memref<136x72xf32>) {
    tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<instruction = wgmma, tile = [64, 64, 64], warps = [4, 1], roles = ping_pong, stages = 3, cluster = [2, 1], raster = 1, swap = false, split_k = 1, stream_k = 0, load = tma, repack = both, store = tma, swizzles = [128, 128, 128]>}
      ins(%a, %b : memref<136x192xbf16>, memref<72x192xbf16>) outs(%c : memref<136x72xf32>)
    return
  }
  func.func @conv(%x: memref<2x9x9x64xf16>, %w: memref<32x3x3x64xf16>, %y: memref<2x7x7x32xf32>) {
    tensorcore.conv {geometry = #tensorcore.geometry<data = channels_last, filter = ohwi>, schedule = #tensorcore.schedule<instruction = mma_sync, tile = [64, 32, 64], warps = [4, 2], roles = unified, stages = 3, cluster = [1, 1], raster = 1, swap = false, split_k = 2, stream_k = 0, load = tma, repack = both, store = tma, swizzles = [128, 128, 64]>}
      ins(%x, %w : memref<2x9x9x64xf16>, memref<32x3x3x64xf16>) outs(%y : memref<2x7x7x32xf32>)
    return
  }
  func.func @attention(%q: memref<1x2x80x64xf16>, %k: memref<1x2x80x64xf16>, %v: memref<1x2x80x64xf16>, %o: memref<1x2x80x64xf16>) {
    tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, tile = [64, 80, 64], warps = [4, 1], roles = cooperative, stages = 3, split_k = 1, load = tma, repack = both>}
      ins(%q, %k, %v : memref<1x2x80x64xf16>, memref<1x2x80x64xf16>, memref<1x2x80x64xf16>) outs(%o : memref<1x2x80x64xf16>)
    return
  }
}
