// RUN: tc-opt %s --tensorcore-pipeline="chip=sm_90a sm-count=100 precision=medium" -o %t
// RUN: FileCheck %s --implicit-check-not=tc_tile.wgmma --implicit-check-not=helper < %t

// Nothing is left for a second run to do.
// RUN: tc-opt %t --tensorcore-pipeline | FileCheck %s

!t = tensor<256x256xf16>

// CHECK: #tensorcore.target<chip = "sm_90a", sm_count = 100>
// CHECK: gpu.module @kernels_0 [#nvvm.target<{{.*}}chip = "sm_90a"
// Two ops that are alike share a kernel.
// CHECK: llvm.func @gemm_256x256x256_f16
// CHECK-NOT: llvm.func @gemm

// A gpu.module of the user's keeps its name and its contents.
// CHECK: gpu.module @kernels {
// CHECK-NEXT: gpu.func @theirs() kernel
gpu.module @kernels {
  gpu.func @theirs() kernel {
    gpu.return
  }
}

func.func private @helper(%a: !t, %b: !t) -> !t {
  %empty = tensor.empty() : !t
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  return %y : !t
}

// CHECK: llvm.func @tensorcore_chain(
// CHECK-COUNT-2: llvm.call @tcrtLaunchKernel
func.func @chain(%a: !t, %b: !t) -> (!t, !t) {
  %x = call @helper(%a, %b) : (!t, !t) -> !t
  %y = call @helper(%x, %b) : (!t, !t) -> !t
  return %x, %y : !t, !t
}
