// RUN: tc-opt %s --tensorcore-fuse | FileCheck %s

#scores = affine_map<(b, h, q, k) -> (b, h, q, k)>
!q = tensor<2x4x8x16xf16>
!k = tensor<2x4x32x16xf16>

// CHECK-LABEL: @repeated_heads
// CHECK-NOT: linalg
// CHECK: tensorcore.attention ins(%arg0, %arg1, %arg1 :
func.func @repeated_heads(%q: !q, %k: tensor<2x2x32x16xf16>) -> !q {
  %e = tensor.empty() : tensor<2x2x2x32x16xf16>
  %0 = linalg.broadcast ins(%k : tensor<2x2x32x16xf16>) outs(%e : tensor<2x2x2x32x16xf16>) dimensions = [2]
  %1 = tensor.collapse_shape %0 [[0], [1, 2], [3], [4]] : tensor<2x2x2x32x16xf16> into !k
  %2 = tensorcore.attention ins(%q, %1, %1 : !q, !k, !k) outs(%q : !q) -> !q
  return %2 : !q
}

// Here the copies of a head are not consecutive, so they are no group.
// CHECK-LABEL: @tiled_heads
// CHECK: tensorcore.attention ins({{.*}} : tensor<2x4x8x16xf16>, tensor<2x4x32x16xf16>,
func.func @tiled_heads(%q: !q, %k: tensor<2x2x32x16xf16>) -> !q {
  %e = tensor.empty() : tensor<2x2x2x32x16xf16>
  %0 = linalg.broadcast ins(%k : tensor<2x2x32x16xf16>) outs(%e : tensor<2x2x2x32x16xf16>) dimensions = [1]
  %1 = tensor.collapse_shape %0 [[0], [1, 2], [3], [4]] : tensor<2x2x2x32x16xf16> into !k
  %2 = tensorcore.attention ins(%q, %1, %1 : !q, !k, !k) outs(%q : !q) -> !q
  return %2 : !q
}

// CHECK-LABEL: @sliding_window
// CHECK-NOT: linalg
// CHECK: tensorcore.attention causal lower_right window 5 ins
// CHECK-NOT: bias
!floats = tensor<1x1x8x32xf16>
func.func @sliding_window(%q: !q, %k: !k) -> !q {
  %zero = arith.constant 0.0 : f16
  %never = arith.constant 0xFC00 : f16
  %c19 = arith.constant 19 : index
  %c24 = arith.constant 24 : index
  %e = tensor.empty() : !floats
  %mask = linalg.generic {indexing_maps = [#scores], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      outs(%e : !floats) {
  ^bb0(%old: f16):
    %query = linalg.index 2 : index
    %key = linalg.index 3 : index
    %last = arith.addi %query, %c24 : index
    %before = arith.addi %query, %c19 : index
    %isPast = arith.cmpi sle, %key, %last : index
    %isNear = arith.cmpi sgt, %key, %before : index
    %visible = arith.andi %isNear, %isPast : i1
    %term = arith.select %visible, %zero, %never : f16
    linalg.yield %term : f16
  } -> !floats
  %0 = tensorcore.attention ins(%q, %k, %k : !q, !k, !k) outs(%q : !q) bias(%mask : !floats) -> !q
  return %0 : !q
}

// The position becomes lengths. The padding stays a bias, with no dimension for the
// queries that it was broadcast to.
// CHECK-LABEL: @filled_cache
// CHECK: tensorcore.attention {{.*}} bias(%{{.*}} : tensor<2x1x1x32xi1>) key_lengths(
!bools = tensor<2x1x8x32xi1>
func.func @filled_cache(%q: !q, %k: !k, %position: tensor<i64>, %padding: tensor<2x32xi1>) -> !q {
  %e = tensor.empty() : !bools
  %mask = linalg.generic {iterator_types = ["parallel", "parallel", "parallel", "parallel"], indexing_maps = [
      affine_map<(b, h, q, k) -> ()>, affine_map<(b, h, q, k) -> (b, k)>, #scores]}
      ins(%position, %padding : tensor<i64>, tensor<2x32xi1>) outs(%e : !bools) {
  ^bb0(%last: i64, %isToken: i1, %old: i1):
    %index = linalg.index 3 : index
    %key = arith.index_cast %index : index to i64
    %isFilled = arith.cmpi sle, %key, %last : i64
    %visible = arith.andi %isFilled, %isToken : i1
    linalg.yield %visible : i1
  } -> !bools
  %0 = tensorcore.attention ins(%q, %k, %k : !q, !k, !k) outs(%q : !q) bias(%mask : !bools) -> !q
  return %0 : !q
}

// A bias for each head plus a mask for each sequence is added up in the kernel.
// CHECK-LABEL: @sum_of_biases
// CHECK-NOT: linalg
// CHECK: tensorcore.attention {{.*}} extras(%arg2, %arg3 :
// CHECK: arith.addf {{.*}} : f16
!all = tensor<2x4x8x32xf16>
func.func @sum_of_biases(%q: !q, %k: !k, %distances: tensor<4x8x32xf16>, %padding: tensor<2x32xf16>) -> !q {
  %e = tensor.empty() : !all
  %0 = linalg.broadcast ins(%distances : tensor<4x8x32xf16>) outs(%e : !all) dimensions = [0]
  %1 = linalg.broadcast ins(%padding : tensor<2x32xf16>) outs(%e : !all) dimensions = [1, 2]
  %2 = linalg.add ins(%0, %1 : !all, !all) outs(%e : !all) -> !all
  %3 = tensorcore.attention ins(%q, %k, %k : !q, !k, !k) outs(%q : !q) bias(%2 : !all) -> !q
  return %3 : !q
}
