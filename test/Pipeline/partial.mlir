// RUN: tc-opt %s --tensorcore-partial-pipeline -o %t
// RUN: FileCheck %s --check-prefixes=CHECK,ALL < %t
// RUN: tc-opt %s --tensorcore-partial-pipeline=selected-only | FileCheck %s --check-prefixes=CHECK,SELECTED

// A second run changes nothing.
// RUN: tc-opt %t --tensorcore-partial-pipeline | diff %t -

// RUN: tc-opt %s --tensorcore-raise --tensorcore-fuse=contractions-only \
// RUN:   --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s --check-prefix=BUFFERS \
// RUN:   --implicit-check-not=memref.copy

// BUFFERS: tensorcore.gemm

!h = tensor<64x64xf16>

// CHECK: gpu.module @kernels {
// CHECK-NEXT: gpu.func @theirs
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: gpu.return
// CHECK-NEXT: }
// CHECK-NEXT: }
gpu.module @kernels {
  gpu.func @theirs(%a: memref<8x8xf32>, %c: memref<8x8xf32>) kernel {
    linalg.matmul ins(%a, %a : memref<8x8xf32>, memref<8x8xf32>) outs(%c : memref<8x8xf32>)
    gpu.return
  }
}

// CHECK: func.func @model(%arg0: tensor<64x64xf16>, %arg1: tensor<64x64xf16>, %arg2: index) -> tensor<64x64xf16>
// CHECK: scf.for
// CHECK: call @tensorcore_gemm(
// ALL-NOT: linalg.tanh
// ALL: call @tensorcore_gemm_0(
// SELECTED: linalg.tanh
// SELECTED: linalg.matmul
// CHECK: linalg.softmax
func.func @model(%x: !h, %w: !h, %steps: index) -> !h {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : !h
  %last = scf.for %step = %c0 to %steps step %c1 iter_args(%state = %x) -> !h {
    %0 = linalg.matmul {tensorcore.select} ins(%state, %w : !h, !h) outs(%zeros : !h) -> !h
    %1 = tensor.empty() : !h
    %2 = linalg.tanh ins(%0 : !h) outs(%1 : !h) -> !h
    %3 = linalg.matmul ins(%2, %w : !h, !h) outs(%zeros : !h) -> !h
    %4 = linalg.softmax dimension(1) ins(%3 : !h) outs(%state : !h) -> !h
    scf.yield %4 : !h
  }
  return %last : !h
}

// CHECK: func.func private @tensorcore_gemm(tensor<64x64xf16>, tensor<64x64xf16>) -> tensor<64x64xf16>
// CHECK: module @tensorcore
// CHECK: gpu.module
// CHECK: llvm.func @tensorcore_tensorcore_gemm(
