// RUN: tc-opt %s --tensorcore-to-linalg --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @accumulates_in_place
// CHECK: %[[ZERO:.*]] = linalg.fill {{.*}} outs(%arg2 :
// CHECK: %[[ACC:.*]] = linalg.generic
// CHECK-SAME: -> (d2, d0)>, {{.*}} -> (d2, d1)>, {{.*}} -> (d0, d1)>
// CHECK-SAME: ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : {{.*}}) outs(%[[ZERO]] :
// CHECK-COUNT-2: arith.extf {{.*}} f16 to f32
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK: return %[[ACC]]
func.func @accumulates_in_place(%a: tensor<16x8xf16>, %b: tensor<16x4xf16>, %c: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %y = tensorcore.gemm {transpose_a}
    ins(%a, %b : tensor<16x8xf16>, tensor<16x4xf16>) outs(%c : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// CHECK-LABEL: @rounds_once
// CHECK: tensor.empty(%{{.*}}) : tensor<?x4xf32>
// CHECK: %[[ACC:.*]] = linalg.generic {{.*}} -> (d0, d2)>, {{.*}} -> (d1, d2)>,
// CHECK-NOT: arith.truncf
// CHECK: linalg.generic {{.*}} ins(%[[ACC]] : {{.*}}) outs(%arg2 :
// CHECK: arith.truncf {{.*}} f32 to bf16
func.func @rounds_once(%a: tensor<?x16xbf16>, %b: tensor<4x16xbf16>, %c: tensor<?x4xbf16>) -> tensor<?x4xbf16> {
  %y = tensorcore.gemm {transpose_b}
    ins(%a, %b : tensor<?x16xbf16>, tensor<4x16xbf16>) outs(%c : tensor<?x4xbf16>) -> tensor<?x4xbf16>
  return %y : tensor<?x4xbf16>
}

// CHECK-LABEL: @memrefs
// CHECK: %[[ACC:.*]] = memref.alloc() : memref<64x64xf32>
// CHECK: ins(%[[ACC]] : {{.*}}) outs(%arg2 :
// CHECK: memref.dealloc %[[ACC]]
func.func @memrefs(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK-LABEL: @exact_types
// CHECK: arith.extf {{.*}} f16 to f32
// CHECK-NEXT: arith.truncf {{.*}} f32 to bf16
// CHECK-NEXT: arith.extf {{.*}} bf16 to f32
// CHECK: arith.addf {{.*}} : f32
func.func @exact_types(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf16>) -> tensor<64x64xf16> {
  %y = tensorcore.gemm {precision = #tensorcore.precision<multiply = bf16, accumulate = f32>}
    ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf16>) -> tensor<64x64xf16>
  return %y : tensor<64x64xf16>
}
