// RUN: tc-opt %s --tensorcore-quantize-fp8 --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --tensorcore-quantize-fp8=history=4 | FileCheck %s --check-prefix=HISTORY
// RUN: not tc-opt %s --tensorcore-quantize-fp8=batch-invariant 2>&1 | FileCheck %s --check-prefix=INVARIANT

// INVARIANT: error: {{.*}} batch-invariant is set

!a = memref<16x32xf16>
!b = memref<32x64xf16>
!c = memref<16x64xf32>

// Each operand is scaled to the largest e4m3, and the copy of B is K-major.
// CHECK-LABEL: @gemm(%arg0: memref<16x32xf16>
// CHECK-COUNT-2: arith.constant 4.480000e+02
// CHECK: tensorcore.gemm ins({{.*}} : memref<16x32xf8E4M3FN{{.*}}>, memref<32x64xf8E4M3FN, strided<[1, 32]>>)
// CHECK-SAME: scale_a({{.*}} : memref<f32>) scale_b({{.*}} : memref<f32>)

// Delayed scaling keeps a row of past amax values for each operand.
// HISTORY: @gemm(%arg0: memref<2x4xf32>, %arg1: memref<16x32xf16>
func.func @gemm(%a: !a, %b: !b, %c: !c) {
  tensorcore.gemm ins(%a, %b : !a, !b) outs(%c : !c)
  return
}

// A gradient needs the range of e5m2.
// CHECK-LABEL: @gradient
// CHECK: tensorcore.conv_data_grad ins({{.*}} : memref<1x8x16xf8E5M2>, memref<16x1x16xf8E4M3FN>)
!image = memref<1x8x16xf16>
func.func @gradient(%dy: !image, %w: memref<16x1x16xf16>, %dx: !image) {
  tensorcore.conv_data_grad ins(%dy, %w : !image, memref<16x1x16xf16>) outs(%dx : !image)
  return
}

// CHECK-LABEL: @written_precision
// CHECK-NEXT: tensorcore.gemm {{.*}} ins(%arg0, %arg1 :
func.func @written_precision(%a: !a, %b: !b, %c: !c) {
  tensorcore.gemm {precision = #tensorcore.precision<high>} ins(%a, %b : !a, !b) outs(%c : !c)
  return
}
