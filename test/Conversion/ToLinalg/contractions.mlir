// RUN: tc-opt %s --tensorcore-to-linalg --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @broadcast
// CHECK: linalg.generic
// CHECK-SAME: -> (d0, 0, d2, d4)>, {{.*}} -> (d1, d4, d3)>, {{.*}} -> (d0, d1, d2, d3)>
// CHECK-SAME: ["parallel", "parallel", "parallel", "parallel", "reduction"]
func.func @broadcast(%a: memref<?x1x8x?xf16>, %b: memref<3x?x4xf16>, %c: memref<?x3x8x4xf32>) {
  tensorcore.gemm
    ins(%a, %b : memref<?x1x8x?xf16>, memref<3x?x4xf16>) outs(%c : memref<?x3x8x4xf32>)
  return
}

// The accumulator needs a buffer of its own, though it has the result's type.
// CHECK-LABEL: @beta
// CHECK: %[[ACC:.*]] = memref.alloc(%{{.*}}) : memref<?x8xf32>
// CHECK: linalg.fill {{.*}} outs(%[[ACC]] :
// CHECK: linalg.generic {{.*}} ins(%[[ACC]] : {{.*}}) outs(%arg2 :
// CHECK: arith.mulf %out, %arg3
// CHECK: memref.dealloc %[[ACC]]
func.func @beta(%a: memref<?x8xf16>, %b: memref<8x8xf16>, %c: memref<?x8xf32>, %beta: f32) {
  tensorcore.gemm
    ins(%a, %b : memref<?x8xf16>, memref<8x8xf16>) outs(%c : memref<?x8xf32>) beta(%beta)
  return
}

// CHECK-LABEL: @one_extra_two_maps
// CHECK: -> (d0, d1)>, {{.*}} -> (d0)>, {{.*}} -> (d1)>, {{.*}} -> (d0, d1)>{{.*}} ins(%{{.*}}, %arg1, %arg1 :
// CHECK-NEXT: ^bb0(%{{.*}}: f32, %[[ROW:.*]]: f16, %[[COLUMN:.*]]: f16, %{{.*}}: f16):
// CHECK-NEXT: arith.subf %[[ROW]], %[[COLUMN]]
func.func @one_extra_two_maps(%a: tensor<8x8xf16>, %x: tensor<8xf16>) -> tensor<8x8xf16> {
  %y = tensorcore.gemm ins(%a, %a : tensor<8x8xf16>, tensor<8x8xf16>) outs(%a : tensor<8x8xf16>)
    extras(%x, %x : tensor<8xf16>, tensor<8xf16>)
    maps [affine_map<(m, n) -> (m)>, affine_map<(m, n) -> (n)>] epilogue {
    ^bb0(%acc: f32, %row: f16, %column: f16, %old: f16):
      %difference = arith.subf %row, %column : f16
      tensorcore.yield %difference : f16
    } -> tensor<8x8xf16>
  return %y : tensor<8x8xf16>
}
