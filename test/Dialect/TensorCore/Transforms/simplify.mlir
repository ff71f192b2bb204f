// RUN: tc-opt %s --tensorcore-simplify | FileCheck %s

// A size comes from the op's operands, so the op itself can go.
// CHECK-LABEL: @size
// CHECK-NEXT: return %arg1
func.func @size(%x: f32, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %empty = tensor.empty(%n) : tensor<?xf32>
  %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %size = tensor.dim %filled, %c0 : tensor<?xf32>
  return %size : index
}

// CHECK-LABEL: @reshaped_empty
// CHECK-NEXT: %[[EMPTY:.*]] = tensor.empty() : tensor<24xf32>
// CHECK-NEXT: return %[[EMPTY]]
func.func @reshaped_empty() -> tensor<24xf32> {
  %empty = tensor.empty() : tensor<4x6xf32>
  %flat = tensor.collapse_shape %empty [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  return %flat : tensor<24xf32>
}

// Only the chosen patterns run: `canonicalize` would merge these additions.
// CHECK-LABEL: @not_chosen
// CHECK-COUNT-2: arith.addi
func.func @not_chosen(%x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %y = arith.addi %x, %one : i32
  %z = arith.addi %y, %one : i32
  return %z : i32
}
