// RUN: tc-opt %s --tensorcore-decompose --tensorcore-fuse | FileCheck %s

!h = tensor<64x64xf16>
!f = tensor<64x64xf32>

// The GEMM's own rounding stays.
// CHECK-LABEL: @residual
// CHECK: %[[Y:.*]] = tensorcore.gemm {{.*}} extras(%arg2 : tensor<64x64xf16>)
// CHECK-NEXT: ^bb0(%[[ACC:.*]]: f32, %[[R:.*]]: f16, %{{.*}}: f16)
// CHECK-NEXT: %[[ROUNDED:.*]] = arith.truncf %[[ACC]]
// CHECK-NEXT: arith.addf %[[ROUNDED]], %[[R]]
// CHECK-NEXT: math.tanh
// CHECK-NOT: linalg
// CHECK: return %[[Y]]
func.func @residual(%a: !h, %b: !h, %r: !h) -> !h {
  %empty = tensor.empty() : !h
  %0 = tensorcore.gemm ins(%a, %b : !h, !h) outs(%empty : !h) -> !h
  %1 = arith.addf %0, %r : !h
  %2 = math.tanh %1 : !h
  return %2 : !h
}

// CHECK-LABEL: @two_results
// CHECK: %[[Y:.*]]:2 = tensorcore.gemm {{.*}} outs({{.*}}xf32>) also({{.*}}xf16>)
// CHECK: return %[[Y]]#1, %[[Y]]#0
func.func @two_results(%a: !h, %b: !h) -> (!h, !f) {
  %empty = tensor.empty() : !f
  %0 = tensorcore.gemm ins(%a, %b : !h, !h) outs(%empty : !f) -> !f
  %1 = math.erf %0 : !f
  %2 = arith.truncf %1 : !f to !h
  return %2, %0 : !h, !f
}

// No thread holds both an element and its mirror image.
// CHECK-LABEL: @with_its_transpose
// CHECK: tensorcore.gemm
// CHECK-NOT: epilogue
// CHECK: linalg.generic
// CHECK-NOT: linalg.generic
func.func @with_its_transpose(%a: !h, %b: !h) -> !h {
  %empty = tensor.empty() : !h
  %0 = tensorcore.gemm ins(%a, %b : !h, !h) outs(%empty : !h) -> !h
  %1 = linalg.transpose ins(%0 : !h) outs(%empty : !h) permutation = [1, 0]
  %2 = arith.addf %0, %1 : !h
  return %2 : !h
}

// CHECK-LABEL: @gate
// CHECK: %[[FIRST:.*]] = tensorcore.gemm {{.*}} tensor<64x32xf16>) outs
// CHECK: tensorcore.gemm {{.*}} extras(%[[FIRST]] :
// CHECK-NOT: linalg
func.func @gate(%a: !h, %b: !h) -> tensor<64x32xf16> {
  %empty = tensor.empty() : !h
  %0 = tensorcore.gemm ins(%a, %b : !h, !h) outs(%empty : !h) -> !h
  %gate = tensor.extract_slice %0[0, 0] [64, 32] [1, 1] : !h to tensor<64x32xf16>
  %up = tensor.extract_slice %0[0, 32] [64, 32] [1, 1] : !h to tensor<64x32xf16>
  %1 = math.tanh %gate : tensor<64x32xf16>
  %2 = arith.mulf %1, %up : tensor<64x32xf16>
  return %2 : tensor<64x32xf16>
}

// CHECK-LABEL: @packed_weights
// CHECK-NOT: tensorcore.unpack
// CHECK: tensorcore.gemm {packed_b, transpose_b} ins(%arg0, %arg1 : {{.*}} prologue
// CHECK: arith.uitofp
func.func @packed_weights(%a: !h, %words: tensor<64x8xi32>) -> !h {
  %bytes = tensor.empty() : tensor<64x64xi8>
  %codes = tensorcore.unpack ins(%words : tensor<64x8xi32>) outs(%bytes : tensor<64x64xi8>) -> tensor<64x64xi8>
  %w = arith.uitofp %codes : tensor<64x64xi8> to !h
  %empty = tensor.empty() : !h
  %y = tensorcore.gemm {transpose_b} ins(%a, %w : !h, !h) outs(%empty : !h) -> !h
  return %y : !h
}
