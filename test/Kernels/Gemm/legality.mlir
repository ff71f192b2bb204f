// RUN: tc-opt %s --tensorcore-resolve-precision --tensorcore-select-tiles --split-input-file --verify-diagnostics

func.func @shared_memory(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{5 stages of a 128x256x64 tile need 262224 bytes of shared memory, and sm_90a has 232448}}
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [128, 256, 64], warps = [8, 1], roles = cooperative, stages = 5>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @registers(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{a 256x256 tile on 8 warps needs 288 registers a thread, and the limit is 232}}
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [256, 256, 64], warps = [8, 1], roles = cooperative>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @warpgroups(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{wgmma needs a multiple of 4 warps along M, not 2}}
  tensorcore.gemm {schedule = #tensorcore.schedule<instruction = wgmma, warps = [2, 2]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @k(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the tile's K, 24, is not a multiple of 16}}
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 64, 24]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @m(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the tile's M, 64, must be a multiple of 128}}
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 64, 64], warps = [8, 1]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @n(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{a warp has 264 columns, and wgmma has at most 256}}
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 264, 64], warps = [4, 1]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @cluster(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{a cluster has 32 blocks, and sm_90a allows}}
  tensorcore.gemm {schedule = #tensorcore.schedule<cluster = [32, 1]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @one_stage(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the pipeline needs at least 2 stages}}
  tensorcore.gemm {schedule = #tensorcore.schedule<stages = 1>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @swizzle(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the 128-byte swizzle of a does not divide its rows of 64 bytes}}
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 64, 32], swizzles = [128, 128, 128]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @store(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16, strided<[65, 1]>>) {
  // expected-error @below {{a tma store needs contiguous rows that start and end on 16-byte boundaries}}
  tensorcore.gemm {schedule = #tensorcore.schedule<store = tma>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16, strided<[65, 1]>>)
  return
}

// -----

func.func @swapped_gated(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>) {
  // expected-error @below {{a thread needs both accumulators of a gated GEMM}}
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<swap = true>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
    paired_b(%a : memref<64x64xf16>) epilogue {
  ^bb0(%first: f32, %second: f32, %old: f32):
    tensorcore.yield %second : f32
  }
  return
}
