// RUN: tc-compile %s --chip sm_90a --emit ptx -o - | FileCheck %s --implicit-check-not=cvt.rn.f16.f32

// The epilogue rounds its results in pairs. With scalar conversions, ptxas serializes the wgmmas.
// CHECK: wgmma.mma_async
// CHECK-COUNT-16: cvt.rn.f16x2.f32
!x = memref<512x512xf16>
func.func @f(%a: !x, %c: !x) {
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 64, 64], warps = [4, 1], swap = false,
      split_k = 1, stream_k = 0, store = tma>}
    ins(%a, %a : !x, !x) outs(%c : !x)
  return
}
