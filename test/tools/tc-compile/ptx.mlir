// RUN: tc-compile %s --chip sm_90a | FileCheck %s --check-prefixes=CHECK,FIRST
// RUN: tc-compile %s --entry second | FileCheck %s --implicit-check-not=".entry gemm"

// CHECK: .target sm_90a

// FIRST: .entry gemm_64x64x64_f16_tile64x32x64(
// FIRST: wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16
func.func @first(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 32, 64], warps = [4, 1]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK: .entry gemm_64x64x64_bf16_tile64x64x64(
// CHECK: wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16
func.func @second(%a: memref<64x64xbf16>, %b: memref<64x64xbf16>, %c: memref<64x64xbf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 64, 64], warps = [4, 1]>}
    ins(%a, %b : memref<64x64xbf16>, memref<64x64xbf16>) outs(%c : memref<64x64xbf16>)
  return
}
