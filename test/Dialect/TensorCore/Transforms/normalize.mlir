// RUN: tc-opt %s --split-input-file --tensorcore-normalize | FileCheck %s

// The reshape names the dimension that goes, though the first has a size of 1 too.
// CHECK-LABEL: @select
// CHECK: %[[SLICE:.*]] = tensor.extract_slice {{.*}} to tensor<1x2x1x?xf32>
// CHECK: tensor.collapse_shape %[[SLICE]] {{\[}}[0], [1, 2], [3]]
func.func @select(%x: tensor<1x2x3x?xf32>, %n: index) -> tensor<1x2x?xf32> {
  %s = tensor.extract_slice %x[0, 0, 1, 0] [1, 2, 1, %n] [1, 1, 1, 1]
    : tensor<1x2x3x?xf32> to tensor<1x2x?xf32>
  return %s : tensor<1x2x?xf32>
}

// -----

// CHECK-LABEL: @shift
// CHECK: %[[KEPT:.*]] = tensor.extract_slice %arg0[1] [3] [1]
// CHECK: tensor.pad %[[KEPT]] low[0] high[1]
func.func @shift(%x: tensor<4xf32>, %z: f32) -> tensor<4xf32> {
  %r = tensor.pad %x low[-1] high[1] { ^bb0(%i: index): tensor.yield %z : f32 }
    : tensor<4xf32> to tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: @every_other
// CHECK: %[[PART:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<3xf32>)
// CHECK: tensor.insert_slice %[[PART]] into %arg1[1] [3] [2]
func.func @every_other(%x: tensor<3xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i + 1)>],
      iterator_types = ["parallel"]} ins(%x : tensor<3xf32>) outs(%y : tensor<8xf32>) {
  ^bb0(%a: f32, %old: f32):
    %b = arith.negf %a : f32
    linalg.yield %b : f32
  } -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

// CHECK-LABEL: @nothing_appended
// CHECK-NEXT: return %arg0
func.func @nothing_appended(%x: tensor<2xf32>, %y: tensor<0xf32>) -> tensor<2xf32> {
  %r = tensor.concat dim(0) %x, %y : (tensor<2xf32>, tensor<0xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----

// The check outlives the op that needed it.
// CHECK-LABEL: @unused
// CHECK: tc_host.require {{.*}} but another operand makes it
// CHECK-NOT: linalg
func.func @unused(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.addf %x, %y : tensor<?xf32>
  return %x : tensor<?xf32>
}

// -----

// MLIR's patterns are chosen by name, so this shows that the names still match.
// CHECK-LABEL: @chosen
// CHECK-NEXT: %[[SUM:.*]] = linalg.add ins(%arg0, %arg0 : tensor<4x6xf32>, tensor<4x6xf32>)
// CHECK-NEXT: %[[SPLIT:.*]] = tensor.expand_shape %[[SUM]]
// CHECK-NEXT: return %[[SPLIT]]
func.func @chosen(%x: tensor<4x6xf32>) -> tensor<2x2x6xf32> {
  %true = arith.constant true
  %any = tensor.cast %x : tensor<4x6xf32> to tensor<?x6xf32>
  %sum = scf.if %true -> tensor<?x6xf32> {
    %0 = linalg.add ins(%any, %any : tensor<?x6xf32>, tensor<?x6xf32>)
      outs(%any : tensor<?x6xf32>) -> tensor<?x6xf32>
    scf.yield %0 : tensor<?x6xf32>
  } else {
    scf.yield %any : tensor<?x6xf32>
  }
  %known = tensor.cast %sum : tensor<?x6xf32> to tensor<4x6xf32>
  %flat = tensor.collapse_shape %known [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  %r = tensor.expand_shape %flat [[0, 1, 2]] output_shape [2, 2, 6]
    : tensor<24xf32> into tensor<2x2x6xf32>
  return %r : tensor<2x2x6xf32>
}
