// RUN: tc-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @bytes
// CHECK: dense<[true, false, false, true, true, false, false, false, false, true]>
func.func @bytes() -> tensor<10xi1> {
  %0 = arith.constant dense<"0x01000001010000000001"> : tensor<10xi1>
  return %0 : tensor<10xi1>
}

// CHECK-LABEL: func @bits
// CHECK: dense<[true, false, false, true, true, false, false, false, false, true]>
func.func @bits() -> tensor<10xi1> {
  %0 = arith.constant dense<"0x1902"> : tensor<10xi1>
  return %0 : tensor<10xi1>
}

// CHECK-LABEL: func @integers
// CHECK: dense<[1, 0, 1]>
func.func @integers() -> tensor<3xi8> {
  %0 = arith.constant dense<"0x010001"> : tensor<3xi8>
  return %0 : tensor<3xi8>
}

// CHECK-LABEL: func @barrier
// CHECK: tensor.cast %arg0 : tensor<4xf32> to tensor<4xf32>
func.func @barrier(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = util.optimization_barrier %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @other_form() {
  // expected-error @below {{unregistered operation}}
  "util.optimization_barrier"() : () -> ()
  return
}
