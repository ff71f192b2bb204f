// DEFINE: %{run} = tc-run %s --device sim --check --sm-count 2 --entry

!rows = memref<?x32xf16, strided<[?, ?]>>

// One shape gives M to all. Strides may be negative, or zero for an input.
// RUN: %{run} scaled --shape 0:17x32 --strides 0:-33,1 --offset 3:1 --input 2:0.5 | FileCheck %s --check-prefix=SCALED
// RUN: %{run} scaled --shape 3:17x32 --strides 0:0,2 | FileCheck %s --check-prefix=SCALED
// SCALED: check passed: all 544 elements
func.func @scaled(%a: !rows {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 100>]},
                  %b: memref<32x32xf16>, %beta: f32, %c: !rows) {
  tensorcore.gemm ins(%a, %b : !rows, memref<32x32xf16>) outs(%c : !rows) beta(%beta)
  return
}

// RUN: not %{run} scaled 2> %t
// RUN: not %{run} scaled --shape 0:17x31 2>> %t
// RUN: not %{run} scaled --shape 17x32 2>> %t
// RUN: not %{run} scaled --shape 2:17 2>> %t
// RUN: not %{run} scaled --shape 0:101x32 2>> %t
// RUN: not %{run} scaled --shape 0:17x32 --shape 3:16x32 2>> %t
// RUN: not %{run} scaled --shape 0:17x32 --strides 3:16,1 2>> %t
// RUN: not %{run} scaled --shape 0:17x32 --strides 1:33,1 2>> %t
// RUN: not %{run} scaled --shape 0:17x32 --input 2:half 2>> %t
// RUN: FileCheck %s --check-prefix=BAD < %t
// BAD: error: the shape of argument 0 is (?, 32); give it an --input or a --shape
// BAD: error: --shape 0:17x31: the shape is (17, 31), but the argument's is (?, 32)
// BAD: error: --shape 17x32: expected a value like ARG:17x64
// BAD: error: --shape 2:17: there is no such array
// BAD: error: argument 0 has shape [101, 32], but dimension 0 is declared to be from 1 to 100
// BAD: arguments.mlir:{{.*}}: M is 17 in a, but 16 in outs
// BAD: error: argument 3 is written, but its strides [16, 1] make it overlap itself
// BAD: error: --strides 1:33,1: the argument's strides are (32, 1)
// BAD: error: --input half is neither an f32 nor a file

// RUN: %{run} experts --shape 0:70x32 | FileCheck %s --check-prefix=EXPERTS
// EXPERTS: check passed: all 1680 elements
func.func @experts(%x: memref<?x32xf16>, %w: memref<5x32x24xf16>, %rows: memref<5xi32>, %y: memref<?x24xf32>) {
  tensorcore.grouped_gemm ins(%x, %w, %rows : memref<?x32xf16>, memref<5x32x24xf16>, memref<5xi32>)
    outs(%y : memref<?x24xf32>)
  return
}

// Four temporaries take turns in the memory of two.
// RUN: %{run} chain --json | FileCheck %s --check-prefix=CHAIN
// CHAIN: "passed": true
// CHAIN: "workspace_bytes": 16384
!t = tensor<64x64xf16>
func.func @chain(%x0: !t) -> (!t, !t) {
  %w = arith.constant dense<0.015625> : !t
  %e1 = tensor.empty() : !t
  %x1 = tensorcore.gemm ins(%x0, %w : !t, !t) outs(%e1 : !t) -> !t
  %x2 = tensorcore.gemm ins(%x1, %w : !t, !t) outs(%e1 : !t) -> !t
  %x3 = tensorcore.gemm ins(%x2, %w : !t, !t) outs(%e1 : !t) -> !t
  %x4 = tensorcore.gemm ins(%x3, %w : !t, !t) outs(%e1 : !t) -> !t
  %x5 = tensorcore.gemm ins(%x4, %w : !t, !t) outs(%e1 : !t) -> !t
  return %x5, %x0 : !t, !t
}
