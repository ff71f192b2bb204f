// RUN: tc-opt %s --tensorcore-fuse 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t
// RUN: tc-opt %s --tensorcore-fuse=attention=false | not grep tensorcore.attention
// RUN: tc-compile %s --entry masked --preset hpc | not grep attention
// RUN: tc-run %s --entry masked --device sim --check
// RUN: tc-run %s --entry transposed_scores --device sim --check
// RUN: tc-run %s --entry heads_of_one_operand --device sim --check --shape 1:2,3,8,4
// RUN: tc-compile %docs/examples/torch-transformer.mlir --explain -o %t.ptx 2>&1 | FileCheck %s --check-prefix=TORCH

// REMARK: remark: fused with the GEMM at {{.*}} into an attention, which keeps scores in f32
// REMARK: remark: this GEMM of a softmax is not fused into an attention, as its softmax does not run along the keys
// REMARK: not fused into an attention, as other ops use its scores or probabilities
// REMARK: not fused into an attention, as its sink is not one f16, bf16 or f32 for each head
// TORCH: fused the GEMM at {{.*}} and its softmax
// TORCH-COUNT-2: fused the transpose at {{.*}}, as strides

#all = affine_map<(b, q, k) -> (b, q, k)>
#keys = affine_map<(b, q, k) -> (k)>
!x = tensor<3x40x16xf16>
!s = tensor<3x40x40xf16>

// CHECK-LABEL: @masked
// CHECK-NOT: tensorcore.gemm
// CHECK: tensorcore.attention
// CHECK-SAME: extras(%arg3 : tensor<40xf16>)
// CHECK: arith.truncf {{.*}} : f32 to f16
// CHECK: arith.addf {{.*}} : f32
// CHECK: arith.truncf {{.*}} : f32 to f16
// CHECK: arith.select
// CHECK-NOT: tensorcore.gemm
func.func @masked(%q: !x, %k: !x, %v: !x, %bias: tensor<40xf16>) -> !x {
  %room = tensor.empty() : !s
  %hidden = arith.constant 0xFC00 : f16
  %0 = tensorcore.gemm {transpose_b} ins(%q, %k : !x, !x) outs(%room : !s) -> !s
  %1 = linalg.generic {indexing_maps = [#all, #keys, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%0, %bias : !s, tensor<40xf16>) outs(%room : !s) {
  ^bb0(%score: f16, %shift: f16, %unused: f16):
    %query = linalg.index 1 : index
    %key = linalg.index 2 : index
    %sees = arith.cmpi ule, %key, %query : index
    %sum = arith.addf %score, %shift : f16
    %edited = arith.select %sees, %sum, %hidden : f16
    linalg.yield %edited : f16
  } -> !s
  %2 = linalg.softmax dimension(2) ins(%1 : !s) outs(%room : !s) -> !s
  %3 = tensorcore.gemm ins(%2, %v : !s, !x) outs(%q : !x) -> !x
  return %3 : !x
}

!rows = tensor<?x16xf16>
!square = tensor<?x?xf16>
// CHECK-LABEL: @dynamic_matrices
// CHECK-NOT: tensorcore.gemm
// CHECK: tensorcore.attention {plain_softmax} ins({{.*}} : tensor<1x1x?x16xf16>,
// CHECK-NOT: tensorcore.gemm
func.func @dynamic_matrices(%q: !rows, %k: !rows, %room: !square) -> !rows {
  %0 = tensorcore.gemm {transpose_b} ins(%q, %k : !rows, !rows) outs(%room : !square) -> !square
  %1 = linalg.softmax dimension(1) ins(%0 : !square) outs(%room : !square) -> !square
  %2 = tensorcore.gemm ins(%1, %k : !square, !rows) outs(%q : !rows) -> !rows
  return %2 : !rows
}

// CHECK-LABEL: @along_queries
// CHECK-NOT: tensorcore.attention
func.func @along_queries(%q: !x, %room: !s) -> !x {
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !x, !x) outs(%room : !s) -> !s
  %1 = linalg.softmax dimension(1) ins(%0 : !s) outs(%room : !s) -> !s
  %2 = tensorcore.gemm ins(%1, %q : !s, !x) outs(%q : !x) -> !x
  return %2 : !x
}

// The two operands of the first GEMM swap their roles.
// CHECK-LABEL: @transposed_scores
// CHECK: %[[QUERY:.*]] = tensor.expand_shape %arg1
// CHECK: %[[KEY:.*]] = tensor.expand_shape %arg0
// CHECK: tensorcore.attention {{.*}} ins(%[[QUERY]], %[[KEY]], %[[KEY]] :
func.func @transposed_scores(%q: !x, %k: !x, %room: !s) -> !x {
  %0 = tensorcore.gemm {transpose_b} ins(%q, %k : !x, !x) outs(%room : !s) -> !s
  %1 = linalg.transpose ins(%0 : !s) outs(%room : !s) permutation = [0, 2, 1]
  %2 = linalg.softmax dimension(2) ins(%1 : !s) outs(%room : !s) -> !s
  %3 = tensorcore.gemm ins(%2, %q : !s, !x) outs(%q : !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: @probabilities_are_wanted
// CHECK-NOT: tensorcore.attention
func.func @probabilities_are_wanted(%q: !x, %room: !s) -> (!x, !s) {
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !x, !x) outs(%room : !s) -> !s
  %1 = linalg.softmax dimension(2) ins(%0 : !s) outs(%room : !s) -> !s
  %2 = tensorcore.gemm ins(%1, %q : !s, !x) outs(%q : !x) -> !x
  return %2, %1 : !x, !s
}

// Times that differ as f64 may be equal as f32, so the mask keeps them wide.
// CHECK-LABEL: @masked_by_f64
// CHECK-NOT: arith.truncf {{.*}} : f64
// CHECK: arith.cmpf ole, {{.*}} : f64
!scores = tensor<16x16xf16>
func.func @masked_by_f64(%q: !scores, %room: !scores, %times: tensor<16xf64>) -> !scores {
  %never = arith.constant 0xFC00 : f16
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !scores, !scores) outs(%room : !scores) -> !scores
  %1 = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(q, k) -> (q, k)>, affine_map<(q, k) -> (q)>, affine_map<(q, k) -> (k)>, affine_map<(q, k) -> (q, k)>]}
      ins(%0, %times, %times : !scores, tensor<16xf64>, tensor<16xf64>) outs(%room : !scores) {
  ^bb0(%score: f16, %now: f64, %then: f64, %old: f16):
    %visible = arith.cmpf ole, %then, %now : f64
    %masked = arith.select %visible, %score, %never : f16
    linalg.yield %masked : f16
  } -> !scores
  %2 = linalg.softmax dimension(1) ins(%1 : !scores) outs(%room : !scores) -> !scores
  %3 = tensorcore.gemm ins(%2, %q : !scores, !scores) outs(%q : !scores) -> !scores
  return %3 : !scores
}

// CHECK-LABEL: @masked_by_f16
// What depends only on the query is computed once for each.
// CHECK: arith.addf {{.*}} : f16
// CHECK: tensorcore.attention
// CHECK: arith.cmpf ole, {{.*}} : f16
// A score that is only hidden stays wide.
// CHECK-NOT: arith.truncf
// CHECK: tensorcore.yield
func.func @masked_by_f16(%q: !scores, %room: !scores, %times: tensor<16xf16>) -> !scores {
  %never = arith.constant 0xFC00 : f16
  %ahead = arith.constant 0.2 : f16
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !scores, !scores) outs(%room : !scores) -> !scores
  %1 = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(q, k) -> (q, k)>, affine_map<(q, k) -> (q)>, affine_map<(q, k) -> (k)>, affine_map<(q, k) -> (q, k)>]}
      ins(%0, %times, %times : !scores, tensor<16xf16>, tensor<16xf16>) outs(%room : !scores) {
  ^bb0(%score: f16, %now: f16, %then: f16, %old: f16):
    %last = arith.addf %now, %ahead : f16
    %visible = arith.cmpf ole, %then, %last : f16
    %masked = arith.select %visible, %score, %never : f16
    linalg.yield %masked : f16
  } -> !scores
  %2 = linalg.softmax dimension(1) ins(%1 : !scores) outs(%room : !scores) -> !scores
  %3 = tensorcore.gemm ins(%2, %q : !scores, !scores) outs(%q : !scores) -> !scores
  return %3 : !scores
}

!column = tensor<16x1xf16>
!row = tensor<1x16xf16>
// CHECK-LABEL: @along_the_queries_of_one_key
// CHECK-NOT: tensorcore.attention
func.func @along_the_queries_of_one_key(%q: !scores, %k: !row, %room: !column) -> !scores {
  %0 = tensorcore.gemm {transpose_b} ins(%q, %k : !scores, !row) outs(%room : !column) -> !column
  %1 = linalg.transpose ins(%0 : !column) outs(%k : !row) permutation = [1, 0]
  %2 = linalg.softmax dimension(1) ins(%1 : !row) outs(%k : !row) -> !row
  %3 = linalg.transpose ins(%2 : !row) outs(%room : !column) permutation = [1, 0]
  %4 = tensorcore.gemm ins(%3, %k : !column, !row) outs(%q : !scores) -> !scores
  return %4 : !scores
}

// The keys' heads stay static when their transpose becomes strides.
// CHECK-LABEL: @heads_of_one_operand
// CHECK: tensorcore.attention
!heads = tensor<2x3x2x4xf16>
!out = tensor<2x3x2x8xf16>
func.func @heads_of_one_operand(%q: !out, %k: tensor<?x?x8x4xf16>, %v: tensor<2x3x4x8xf16>) -> !out {
  %room = tensor.empty() : !heads
  %keys = tensor.cast %k : tensor<?x?x8x4xf16> to tensor<2x3x8x4xf16>
  %0 = tensorcore.gemm ins(%q, %keys : !out, tensor<2x3x8x4xf16>) outs(%room : !heads) -> !heads
  %1 = linalg.softmax dimension(3) ins(%0 : !heads) outs(%room : !heads) -> !heads
  %empty = tensor.empty() : !out
  %2 = tensorcore.gemm ins(%1, %v : !heads, tensor<2x3x4x8xf16>) outs(%empty : !out) -> !out
  return %2 : !out
}

!wide = tensor<16x17xf16>
// CHECK-LABEL: @constant_sink
// CHECK: tensorcore.attention {{.*}} sinks(%{{.*}} : tensor<1xf16>)
func.func @constant_sink(%q: !scores, %room: !wide) -> !scores {
  %sink = arith.constant dense<0.0> : !column
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !scores, !scores) outs(%q : !scores) -> !scores
  %1 = tensor.concat dim(1) %sink, %0 : (!column, !scores) -> !wide
  %2 = linalg.softmax dimension(1) ins(%1 : !wide) outs(%room : !wide) -> !wide
  %3 = tensor.extract_slice %2[0, 1] [16, 16] [1, 1] : !wide to !scores
  %4 = tensorcore.gemm ins(%3, %q : !scores, !scores) outs(%q : !scores) -> !scores
  return %4 : !scores
}

// CHECK-LABEL: @sink_of_each_query
// CHECK-NOT: tensorcore.attention
func.func @sink_of_each_query(%q: !scores, %sink: !column, %room: !wide) -> !scores {
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !scores, !scores) outs(%q : !scores) -> !scores
  %1 = tensor.concat dim(1) %0, %sink : (!scores, !column) -> !wide
  %2 = linalg.softmax dimension(1) ins(%1 : !wide) outs(%room : !wide) -> !wide
  %3 = tensor.extract_slice %2[0, 0] [16, 16] [1, 1] : !wide to !scores
  %4 = tensorcore.gemm ins(%3, %q : !scores, !scores) outs(%q : !scores) -> !scores
  return %4 : !scores
}
