// A warp hangs if its lanes wait in two copies of one aligned instruction. With
// few sums, or none that is used, the wait is small enough for LLVM to copy.
// RUN: tc-compile %s --entry few_sums | FileCheck %s --check-prefix=WAIT
// WAIT: wgmma.wait_group.sync.aligned 0
// WAIT-NOT: wgmma.wait_group.sync.aligned 0
func.func @few_sums(%a: memref<?x?xf16>, %b: memref<?x?x?xf16>, %rows: memref<?xi32>, %c: memref<?x?xf16>) {
  %zero = arith.constant 0.0 : f32
  tensorcore.grouped_gemm {schedule = #tensorcore.schedule<
      tile = [64, 16, 128], warps = [4, 2], roles = ping_pong, stages = 2, cluster = [1, 1]>}
    ins(%a, %b, %rows : memref<?x?xf16>, memref<?x?x?xf16>, memref<?xi32>)
    outs(%c : memref<?x?xf16>) alpha(%zero)
  return
}

// ptxas converts a float that a store has to truncate.
// RUN: tc-compile %s --entry wide_sums | FileCheck %s --check-prefix=STORE --implicit-check-not="st.shared.b32 {{.*}}], %rd"
// STORE: st.shared.b32 {{.*}}], %r{{[0-9]}}
func.func @wide_sums(%a: memref<70x301xf64>, %c: memref<f64>) {
  linalg.reduce {arith.addf} ins(%a : memref<70x301xf64>) outs(%c : memref<f64>) dimensions = [0, 1]
  return
}

// ptxas serializes the MMAs, if it has to pair the roundings itself.
// RUN: tc-compile %s --entry misaligned | FileCheck %s --check-prefix=PAIRS --implicit-check-not=cvt.rn.bf16.f32
// PAIRS: cvt.rn.bf16x2.f32
func.func @misaligned(%a: memref<4097x64xbf16>, %b: memref<4097x64xbf16>, %c: memref<4097x4097xbf16>) {
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<
      tile = [128, 176, 64], roles = ping_pong, stages = 4, cluster = [1, 2]>}
    ins(%a, %b : memref<4097x64xbf16>, memref<4097x64xbf16>) outs(%c : memref<4097x4097xbf16>)
  return
}

// A cluster's start needs no fence over the GPU.
// RUN: tc-compile %s --entry misaligned | FileCheck %s --check-prefix=CLUSTER
// CLUSTER: fence.mbarrier_init.release.cluster
// CLUSTER: barrier.cluster.arrive.relaxed
