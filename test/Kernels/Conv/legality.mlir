// RUN: tc-opt %s --split-input-file --tensorcore-pipeline --verify-diagnostics

func.func @tma_past_limits(%a: memref<1x90x64xf16>, %b: memref<64x2x64xf16>, %c: memref<1x10x64xf16>) {
  // expected-error @below {{tma cannot serve, as a stride is above im2col's limit of 8}}
  tensorcore.conv {geometry = #tensorcore.geometry<strides = [9]>, schedule = #tensorcore.schedule<instruction = wgmma>}
    ins(%a, %b : memref<1x90x64xf16>, memref<64x2x64xf16>) outs(%c : memref<1x10x64xf16>)
  return
}

// -----

func.func @k_tile_past_group(%a: memref<1x9x64xf16>, %b: memref<64x2x32xf16>, %c: memref<1x8x64xf16>) {
  // expected-error @below {{with tma, the tile's K, 64, must divide a group's 32 channels}}
  tensorcore.conv {geometry = #tensorcore.geometry<groups = 2>, schedule = #tensorcore.schedule<tile = [64, 32, 64]>}
    ins(%a, %b : memref<1x9x64xf16>, memref<64x2x32xf16>) outs(%c : memref<1x8x64xf16>)
  return
}

// -----

func.func @store_of_phases(%a: memref<1x4x64xf16>, %b: memref<64x2x64xf16>, %c: memref<1x8x64xf16>) {
  // expected-error @below {{a tma store needs pixels that are evenly spaced}}
  tensorcore.conv_data_grad {geometry = #tensorcore.geometry<strides = [2]>, schedule = #tensorcore.schedule<store = tma>}
    ins(%a, %b : memref<1x4x64xf16>, memref<64x2x64xf16>) outs(%c : memref<1x8x64xf16>)
  return
}

// -----

func.func @too_many_pixels(%a: memref<2048x1024x1024x1xf16>, %b: memref<1x1x1x1xf16>, %c: memref<2048x1024x1024x1xf16>) {
  // expected-error @below {{M, N, K and the batch are at most 2^30}}
  tensorcore.conv
    ins(%a, %b : memref<2048x1024x1024x1xf16>, memref<1x1x1x1xf16>) outs(%c : memref<2048x1024x1024x1xf16>)
  return
}

// -----

func.func @huge_filter(%a: memref<1x65536x65536x65536x8xf16>, %b: memref<8x65536x65536x65536x8xf16>, %c: memref<1x1x1x1x8xf16>) {
  // expected-error @below {{2^40}}
  tensorcore.conv
    ins(%a, %b : memref<1x65536x65536x65536x8xf16>, memref<8x65536x65536x65536x8xf16>) outs(%c : memref<1x1x1x1x8xf16>)
  return
}
