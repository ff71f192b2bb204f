// RUN: tc-opt %s --tensorcore-to-linalg --cse --mlir-print-local-scope | FileCheck %s

!q = tensor<1x4x10x16xf16>
!kv = tensor<1x2x20x16xf16>
!offsets = tensor<4xi32>

// The three sequences are unpacked into a batch.
// CHECK-LABEL: @packed
// CHECK: %[[Q:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<3x4x10x16xf16>)
// CHECK: tensor.extract %arg3[
// CHECK: tensor.extract %arg0[%c0,
// CHECK: %[[K:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<3x2x20x16xf16>)
// CHECK: tensor.extract %arg4[
// CHECK: tensor.extract %arg1[%c0,
// CHECK: %[[V:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<3x2x20x16xf16>)
// CHECK: tensor.extract %arg2[%c0,
// CHECK: linalg.generic {{.*}} ins(%[[Q]], %[[K]] :
// CHECK: linalg.generic {{.*}} ins(%{{.*}}, %[[V]] :
// CHECK: %[[RESULT:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<3x4x10x16xf16>)

// The result is packed again, with zeros in the rows of no sequence.
// CHECK: %[[PACKED:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<1x4x10x16xf16>)
// CHECK: %[[ELEMENT:.*]] = tensor.extract %[[RESULT]][
// CHECK: %[[ZERO:.*]] = arith.constant 0.000000e+00 : f16
// CHECK: arith.select %{{.*}}, %[[ELEMENT]], %[[ZERO]]
// CHECK: return %[[PACKED]]
func.func @packed(%q: !q, %k: !kv, %v: !kv, %queries: !offsets, %keys: !offsets) -> !q {
  %empty = tensor.empty() : !q
  %o = tensorcore.attention ins(%q, %k, %v : !q, !kv, !kv) outs(%empty : !q)
    query_offsets(%queries : !offsets) key_offsets(%keys : !offsets) -> !q
  return %o : !q
}

!pages = tensor<7x2x8x16xf16>

// Three pages of 8 keys are gathered. An entry of the table past the length is not followed.
// CHECK-LABEL: @paged
// CHECK: %[[K:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<1x2x24x16xf16>)
// CHECK: arith.divui %[[KEY:.*]], %c8_i32
// CHECK: %[[PAGE:.*]] = tensor.extract %arg4[
// CHECK: %[[ROW:.*]] = arith.remui %[[KEY]], %c8_i32
// CHECK: arith.select %[[USED:.*]], %[[PAGE]], %c0_i32
// CHECK: arith.select %[[USED]], %[[ROW]], %c0_i32
// CHECK: tensor.extract %arg1[
// CHECK: %[[V:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<1x2x24x16xf16>)
// CHECK: tensor.extract %arg2[
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[K]] :
// CHECK: linalg.generic {{.*}} ins(%{{.*}}, %[[V]] :
func.func @paged(%q: !q, %k: !pages, %v: !pages, %lengths: tensor<1xi32>, %table: tensor<1x3xi32>) -> !q {
  %empty = tensor.empty() : !q
  %o = tensorcore.attention ins(%q, %k, %v : !q, !pages, !pages) outs(%empty : !q)
    key_lengths(%lengths : tensor<1xi32>) page_table(%table : tensor<1x3xi32>) -> !q
  return %o : !q
}

!bytes = tensor<1x2x20x16xf8E4M3FN>

// A K/V head's factor multiplies the scale of the scores.
// CHECK-LABEL: @scales
// CHECK: arith.extf %{{.*}} : f8E4M3FN to f32
// CHECK: %[[GROUP:.*]] = arith.divui %{{.*}}, %c2_i64
// CHECK: %[[INDEX:.*]] = arith.index_cast %[[GROUP]]
// CHECK: %[[OF_KEYS:.*]] = tensor.extract %arg3[%c0, %[[INDEX]]]
// CHECK: %[[SCALE:.*]] = arith.mulf %{{.*}}, %[[OF_KEYS]]
// CHECK: arith.mulf %in, %[[SCALE]]

// P keeps the query's type, and the values' factor, which is broadcast, comes last.
// CHECK: arith.truncf %in : f32 to f16
// CHECK: %[[MEAN:.*]] = arith.divf
// CHECK: %[[OF_VALUES:.*]] = tensor.extract %arg4[%c0, %c0]
// CHECK: arith.mulf %[[MEAN]], %[[OF_VALUES]]
func.func @scales(%q: !q, %k: !bytes, %v: !bytes, %of_keys: tensor<1x2xf32>, %of_values: tensor<1x1xf32>) -> !q {
  %empty = tensor.empty() : !q
  %o = tensorcore.attention ins(%q, %k, %v : !q, !bytes, !bytes) outs(%empty : !q)
    key_scales(%of_keys : tensor<1x2xf32>) value_scales(%of_values : tensor<1x1xf32>) -> !q
  return %o : !q
}

// A sink joins the max and the sum of each row.
// CHECK-LABEL: @sinks
// CHECK: %[[SINK:.*]] = tensor.extract %arg3[
// CHECK-NEXT: arith.maximumf %out, %[[SINK]]
// CHECK: %[[SINK:.*]] = tensor.extract %arg3[
// CHECK-NEXT: %[[BELOW:.*]] = arith.subf %[[SINK]], %in
// CHECK-NEXT: %[[WEIGHT:.*]] = math.exp %[[BELOW]]
// CHECK-NEXT: arith.addf %out, %[[WEIGHT]]
func.func @sinks(%q: !q, %k: !kv, %v: !kv, %sinks: tensor<4xf32>) -> !q {
  %empty = tensor.empty() : !q
  %o = tensorcore.attention ins(%q, %k, %v : !q, !kv, !kv) outs(%empty : !q) sinks(%sinks : tensor<4xf32>) -> !q
  return %o : !q
}

!narrow = tensor<1x4x10x8xf16>

// CHECK-LABEL: @latent
// CHECK: %[[V:.*]] = tensor.extract_slice %arg1[0, 0, 0, 0] [1, 2, 20, 8]
// CHECK: linalg.generic {{.*}} ins(%arg0, %arg1 :
// CHECK: linalg.generic {{.*}} ins(%{{.*}}, %[[V]] :
func.func @latent(%q: !q, %cache: !kv) -> !narrow {
  %empty = tensor.empty() : !narrow
  %o = tensorcore.attention ins(%q, %cache, %cache : !q, !kv, !kv) outs(%empty : !narrow) -> !narrow
  return %o : !narrow
}

// Dropout comes after the row's sum. Philox has 10 rounds for the head, and 7 for the weight.
// CHECK-LABEL: @dropout
// CHECK: math.exp
// CHECK: %[[WEIGHTS:.*]] = linalg.generic
// CHECK: math.exp
// CHECK: %[[KEPT:.*]] = linalg.generic {{.*}} ins(%[[WEIGHTS]] :
// CHECK: tensor.extract %arg4[]
// CHECK-COUNT-10: arith.muli %{{.*}}, %c3528905107_i64
// CHECK: %[[SHARE:.*]] = arith.subf %[[ONE:.*]], %arg3
// CHECK: arith.divf %[[ONE]], %[[SHARE]]
// CHECK-COUNT-7: arith.muli %{{.*}}, %c3528905107_i64
// CHECK-NOT: arith.muli
// CHECK: linalg.generic {{.*}} ins(%[[KEPT]], %arg2 :
func.func @dropout(%q: !q, %k: !kv, %v: !kv, %rate: f32, %seed: tensor<i64>) -> !q {
  %empty = tensor.empty() : !q
  %o = tensorcore.attention ins(%q, %k, %v : !q, !kv, !kv) outs(%empty : !q) dropout(%rate, %seed : tensor<i64>) -> !q
  return %o : !q
}

!lse = tensor<1x4x10xf32>

// The scores come with the slope of their region.
// CHECK-LABEL: @gradient
// CHECK: linalg.generic {{.*}} ins(%arg0, %arg1 :
// CHECK: %[[SCORES:.*]]:2 = linalg.generic
// CHECK: %[[TANH:.*]] = math.tanh
// CHECK: %[[NEGATED:.*]] = arith.negf %[[TANH]]
// CHECK: math.fma %[[TANH]], %[[NEGATED]],

// P comes from the lse, and dS from P, dO V^T, the rows' sums of dO * O and the slope.
// CHECK: %[[P:[0-9]+]] = linalg.generic {{.*}} ins(%[[SCORES]]#0, %arg4,
// CHECK: %[[DP:.*]] = linalg.generic {{.*}} ins(%arg5, %arg2 :
// CHECK: %[[DELTA:.*]] = linalg.generic {{.*}} ins(%arg5, %arg3 :
// CHECK: %[[DS:.*]] = linalg.generic {{.*}} ins(%[[P]], %[[DELTA]], %[[SCORES]]#1 : {{.*}} outs(%[[DP]] :

// dS is rounded before it multiplies K and Q, and the heads of a group are added.
// CHECK: linalg.generic {{.*}} ins(%[[DS]], %arg1 :
// CHECK: arith.truncf %in : f32 to f16
// CHECK: %[[DQ:.*]] = linalg.generic {{.*}} outs(%arg0 :
// CHECK: %[[OF_HEADS:.*]] = linalg.generic {{.*}} ins(%[[DS]], %arg0 :
// CHECK: tensor.expand_shape %[[OF_HEADS]] {{.*}} into tensor<1x2x2x20x16xf32>
// CHECK: %[[DK:.*]] = linalg.generic {{.*}} outs(%arg1 :
// CHECK: linalg.generic {{.*}} ins(%[[P]], %arg5 :
// CHECK: %[[DV:.*]] = linalg.generic {{.*}} outs(%arg2 :
// CHECK: return %[[DQ]], %[[DK]], %[[DV]]
func.func @gradient(%q: !q, %k: !kv, %v: !kv, %o: !q, %lse: !lse, %do: !q) -> (!q, !kv, !kv) {
  %dq, %dk, %dv = tensorcore.attention_grad ins(%q, %k, %v : !q, !kv, !kv) forward(%o, %lse : !q, !lse)
    output_grad(%do : !q) outs(%q, %k, %v : !q, !kv, !kv)
    scores {
    ^bb0(%score: f32, %batch: index, %head: index, %query: index, %key: index):
      %capped = math.tanh %score : f32
      tensorcore.yield %capped : f32
    } -> !q, !kv, !kv
  return %dq, %dk, %dv : !q, !kv, !kv
}
