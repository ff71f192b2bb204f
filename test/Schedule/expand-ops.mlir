// RUN: tc-opt %s --tensorcore-bufferize --tensorcore-expand-ops --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @checked
// CHECK: tc_host.fetch
// CHECK: tc_host.require {{.*}} "the matrix is not 2:4 sparse: row {} has
func.func @checked(%w: memref<16x8xf16>, %v: memref<16x4xf16>, %metadata: memref<1x1x32xi32>) {
  tensorcore.compress ins(%w : memref<16x8xf16>) outs(%v, %metadata : memref<16x4xf16>, memref<1x1x32xi32>)
  return
}

// -----

// CHECK-LABEL: @pruned
// CHECK-NOT: tc_host.fetch
// CHECK: return
func.func @pruned(%w: memref<16x8xf16>, %v: memref<16x4xf16>, %metadata: memref<1x1x32xi32>) {
  %thin = memref.alloc() : memref<16x8xf16>
  tensorcore.prune ins(%w : memref<16x8xf16>) outs(%thin : memref<16x8xf16>)
  tensorcore.compress ins(%thin : memref<16x8xf16>) outs(%v, %metadata : memref<16x4xf16>, memref<1x1x32xi32>)
  return
}

// -----

func.func @constant(%v: tensor<2x4xi8>, %metadata: tensor<1x1x32xi32>) -> tensor<2x4xi8> {
  %w = arith.constant dense<[[1, 0, 0, 2, 0, 0, 0, 0], [0, 0, 3, 4, 5, 6, 0, -128]]> : tensor<2x8xi8>
  // expected-error @below {{not 2:4 sparse: row 1 has more than two elements in columns 4 to 7}}
  %0:2 = tensorcore.compress ins(%w : tensor<2x8xi8>) outs(%v, %metadata : tensor<2x4xi8>, tensor<1x1x32xi32>)
    -> tensor<2x4xi8>, tensor<1x1x32xi32>
  return %0#0 : tensor<2x4xi8>
}
