// RUN: tc-opt %s --tensorcore-outline | FileCheck %s

!t = tensor<8x8xf32>

// Only our ops and the selected ones become calls.
// CHECK-LABEL: func.func @model
// CHECK-NEXT: %[[X:.*]] = call @tensorcore_gemm(%arg0, %arg1)
// CHECK-NEXT: %[[Y:.*]] = linalg.exp ins(%[[X]] :
// CHECK-NEXT: %[[Z:.*]] = call @tensorcore_tanh(%[[Y]])
// CHECK-NEXT: return %[[Z]]
func.func @model(%a: !t, %shift: f32) -> !t {
  %empty = tensor.empty() : !t
  %two = arith.constant 2.0 : f32
  %x = tensorcore.gemm ins(%a, %a : !t, !t) outs(%empty : !t) alpha(%two) epilogue {
  ^bb0(%acc: f32, %old: f32):
    %shifted = arith.addf %acc, %shift : f32
    tensorcore.yield %shifted : f32
  } -> !t
  %y = linalg.exp ins(%x : !t) outs(%x : !t) -> !t
  %z = linalg.tanh {tensorcore.select} ins(%y : !t) outs(%y : !t) -> !t
  return %z : !t
}

// CHECK: func.func private @tensorcore_gemm(tensor<8x8xf32>, f32) -> tensor<8x8xf32>
// CHECK: module @tensorcore

// The empty tensor and the constant are cloned, and the scalar that the epilogue captures is passed.
// CHECK: func.func @tensorcore_gemm(
// CHECK-DAG: %[[EMPTY:.*]] = tensor.empty
// CHECK-DAG: %[[TWO:.*]] = arith.constant 2.0
// CHECK: tensorcore.gemm ins(%arg0, %arg0 : {{.*}}) outs(%[[EMPTY]] : {{.*}}) alpha(%[[TWO]])
// CHECK: arith.addf %{{.*}}, %arg1
// CHECK: func.func @tensorcore_tanh(
// CHECK-NEXT: linalg.tanh
