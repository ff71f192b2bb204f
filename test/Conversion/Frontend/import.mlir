// RUN: tc-opt %s --tensorcore-import --split-input-file --verify-diagnostics | FileCheck %s

// The dimensions on each side of the scanned one are merged.
// CHECK-LABEL: @scan
// CHECK: tc_simt.scan ins(%{{.*}} : tensor<6x8x1xi64>) outs
// CHECK: arith.addi
func.func @scan(%x: tensor<2x3x8xi64>, %last: tensor<2x3xi64>) -> tensor<2x3x8xi64> {
  %y:2 = tm_tensor.scan dimension(2) inclusive(true)
      ins(%x : tensor<2x3x8xi64>) outs(%x, %last : tensor<2x3x8xi64>, tensor<2x3xi64>) {
  ^bb0(%a: i64, %b: i64):
    %sum = arith.addi %a, %b : i64
    tm_tensor.yield %sum : i64
  } -> tensor<2x3x8xi64>, tensor<2x3xi64>
  return %y#0 : tensor<2x3x8xi64>
}

// -----

// Only indices that may repeat are sorted.
// CHECK-LABEL: @scatters
// CHECK-NOT: tc_simt.sort
// CHECK: tc_simt.scatter
// CHECK-NOT: order(
// CHECK: tc_simt.sort
// CHECK: tc_simt.scatter {{.*}} order(
!whole = tensor<9x16xf32>
func.func @scatters(%x: !whole, %rows: tensor<4x16xf32>, %at: tensor<4xi32>) -> !whole {
  %y = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true)
      ins(%rows, %at : tensor<4x16xf32>, tensor<4xi32>) outs(%x : !whole) {
  ^bb0(%new: f32, %old: f32):
    iree_linalg_ext.yield %new : f32
  } -> !whole
  %z = iree_linalg_ext.scatter dimension_map = [0] unique_indices(false)
      ins(%rows, %at : tensor<4x16xf32>, tensor<4xi32>) outs(%y : !whole) {
  ^bb0(%new: f32, %old: f32):
    iree_linalg_ext.yield %new : f32
  } -> !whole
  return %z : !whole
}

// -----

// A top-k of long rows sorts the groups' keys, the chosen groups and their elements.
// CHECK-LABEL: @top_k
// CHECK: tc_simt.sort ins(%{{.*}} : tensor<2x256xi32>)
// CHECK: tc_simt.sort ins(%{{.*}} : tensor<2x4xi32>)
// CHECK: tc_simt.sort ins(%{{.*}} : tensor<2x256xf32>)
func.func @top_k(%x: tensor<2x16384xf32>) -> tensor<2x4xi32> {
  %values = tensor.empty() : tensor<2x4xf32>
  %indices = tensor.empty() : tensor<2x4xi32>
  %y:2 = iree_linalg_ext.topk dimension(1) ins(%x : tensor<2x16384xf32>)
      outs(%values, %indices : tensor<2x4xf32>, tensor<2x4xi32>) {
  ^bb0(%a: f32, %b: f32):
    %first = arith.cmpf ogt, %a, %b : f32
    iree_linalg_ext.yield %first : i1
  } -> tensor<2x4xf32>, tensor<2x4xi32>
  return %y#1 : tensor<2x4xi32>
}

// -----

func.func @dynamic_top_k(%x: tensor<?xf32>) -> tensor<4xf32> {
  // expected-remark @below {{a top-k sorts whole rows, which is slower for long ones, as k or their length is dynamic}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<?xf32>) {
  ^bb0(%a: f32, %b: f32):
    %first = arith.cmpf oge, %a, %b : f32
    tm_tensor.yield %first : i1
  } -> tensor<?xf32>
  %best = tensor.extract_slice %y[0] [4] [1] : tensor<?xf32> to tensor<4xf32>
  return %best : tensor<4xf32>
}

// -----

func.func @no_such_dimension(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{'tm_tensor.sort' needs a dimension that 'tensor<8xf32>' has}}
  %y = tm_tensor.sort dimension(1) outs(%x : tensor<8xf32>) {
  ^bb0(%a: f32, %b: f32):
    %first = arith.cmpf oge, %a, %b : f32
    tm_tensor.yield %first : i1
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @wrong_region(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{'iree_linalg_ext.sort' needs a region that takes 'f32', 'f32' and yields 'i1'}}
  %y = iree_linalg_ext.sort dimension(0) outs(%x : tensor<8xf32>) {
  ^bb0(%a: f32, %b: f32):
    iree_linalg_ext.yield %a : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @cycle(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{'tm_tensor.sort' needs a region that defines each value before its use}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<8xf32>) {
  ^bb0(%a: f32, %b: f32):
    %first = arith.andi %first, %first : i1
    tm_tensor.yield %first : i1
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// Only the first gather takes every element in order.
// CHECK-LABEL: @constant_gather
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape %arg0
// CHECK: %[[OTHER:.*]] = linalg.generic
// CHECK: return %[[FLAT]], %[[OTHER]]
#all = affine_map<(i) -> (i)>
#gather = {indexing_maps = [#all, #all, #all], iterator_types = ["parallel"]}
!indices = tensor<4xi64>
func.func @constant_gather(%x: tensor<2x2xf32>, %y: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %slow = arith.constant dense<[0, 0, 1, 1]> : !indices
  %fast = arith.constant dense<[0, 1, 0, 1]> : !indices
  %0 = linalg.generic #gather ins(%slow, %fast : !indices, !indices) outs(%y : tensor<4xf32>) {
    ^bb0(%a: i64, %b: i64, %old: f32):
      %i = arith.index_cast %a : i64 to index
      %j = arith.index_cast %b : i64 to index
      %e = tensor.extract %x[%i, %j] : tensor<2x2xf32>
      linalg.yield %e : f32
  } -> tensor<4xf32>
  %1 = linalg.generic #gather ins(%fast, %slow : !indices, !indices) outs(%y : tensor<4xf32>) {
    ^bb0(%a: i64, %b: i64, %old: f32):
      %i = arith.index_cast %a : i64 to index
      %j = arith.index_cast %b : i64 to index
      %e = tensor.extract %x[%i, %j] : tensor<2x2xf32>
      linalg.yield %e : f32
  } -> tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
