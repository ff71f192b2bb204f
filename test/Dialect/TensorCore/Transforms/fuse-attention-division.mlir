// RUN: tc-opt %s --tensorcore-fuse | FileCheck %s

#matrix = affine_map<(q, k) -> (q, k)>
!scores = tensor<16x16xf16>

// A division by a nonzero constant cannot fail, so it moves into the `scores` region.
// CHECK-LABEL: @by_a_constant
// CHECK: tensorcore.attention {{.*}} scores {
// CHECK: arith.divui
// CHECK: tensorcore.yield
func.func @by_a_constant(%q: !scores, %room: !scores) -> !scores {
  %never = arith.constant 0xFC00 : f16
  %size = arith.constant 3 : index
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !scores, !scores) outs(%room : !scores) -> !scores
  %1 = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#matrix, #matrix]}
      ins(%0 : !scores) outs(%room : !scores) {
  ^bb0(%score: f16, %old: f16):
    %query = linalg.index 0 : index
    %key = linalg.index 1 : index
    %block = arith.divui %key, %size : index
    %visible = arith.cmpi ule, %block, %query : index
    %masked = arith.select %visible, %score, %never : f16
    linalg.yield %masked : f16
  } -> !scores
  %2 = linalg.softmax dimension(1) ins(%1 : !scores) outs(%room : !scores) -> !scores
  %3 = tensorcore.gemm ins(%2, %q : !scores, !scores) outs(%q : !scores) -> !scores
  return %3 : !scores
}

// A division that may be by zero stays in a SIMT kernel, which can report the failure.
// CHECK-LABEL: @by_an_argument
// CHECK-NOT: tensorcore.attention
// CHECK: arith.divui
// CHECK-NOT: tensorcore.attention
func.func @by_an_argument(%q: !scores, %room: !scores, %size: index) -> !scores {
  %never = arith.constant 0xFC00 : f16
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !scores, !scores) outs(%room : !scores) -> !scores
  %1 = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#matrix, #matrix]}
      ins(%0 : !scores) outs(%room : !scores) {
  ^bb0(%score: f16, %old: f16):
    %query = linalg.index 0 : index
    %key = linalg.index 1 : index
    %block = arith.divui %key, %size : index
    %visible = arith.cmpi ule, %block, %query : index
    %masked = arith.select %visible, %score, %never : f16
    linalg.yield %masked : f16
  } -> !scores
  %2 = linalg.softmax dimension(1) ins(%1 : !scores) outs(%room : !scores) -> !scores
  %3 = tensorcore.gemm ins(%2, %q : !scores, !scores) outs(%q : !scores) -> !scores
  return %3 : !scores
}

// A mask that an op of its own computes stays outside, and the attention reads it as an extra.
// CHECK-LABEL: @in_a_separate_op
// CHECK: %[[MASK:.*]] = linalg.generic
// CHECK: arith.divui
// CHECK: tensorcore.attention {{.*}} extras(%[[MASK]] : tensor<16x16xi1>)
// CHECK-NOT: arith.divui
!mask = tensor<16x16xi1>
func.func @in_a_separate_op(%q: !scores, %room: !scores, %size: index) -> !scores {
  %never = arith.constant 0xFC00 : f16
  %empty = tensor.empty() : !mask
  %mask = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#matrix]} outs(%empty : !mask) {
  ^bb0(%old: i1):
    %query = linalg.index 0 : index
    %key = linalg.index 1 : index
    %block = arith.divui %key, %size : index
    %visible = arith.cmpi ule, %block, %query : index
    linalg.yield %visible : i1
  } -> !mask
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !scores, !scores) outs(%room : !scores) -> !scores
  %1 = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#matrix, #matrix, #matrix]}
      ins(%0, %mask : !scores, !mask) outs(%room : !scores) {
  ^bb0(%score: f16, %visible: i1, %old: f16):
    %masked = arith.select %visible, %score, %never : f16
    linalg.yield %masked : f16
  } -> !scores
  %2 = linalg.softmax dimension(1) ins(%1 : !scores) outs(%room : !scores) -> !scores
  %3 = tensorcore.gemm ins(%2, %q : !scores, !scores) outs(%q : !scores) -> !scores
  return %3 : !scores
}
