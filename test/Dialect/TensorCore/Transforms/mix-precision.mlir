// RUN: tc-opt %s --tensorcore-mix-precision --canonicalize | FileCheck %s

!m = tensor<16x16xf32>

// CHECK-LABEL: @between(
// CHECK-SAME: tensor<16x16xf32>) -> tensor<16x16xf32>
// CHECK: arith.constant dense<2.0{{.*}}> : tensor<16x16xbf16>
// CHECK: %[[H:.*]] = tensorcore.gemm {{.*}} -> tensor<16x16xbf16>
// CHECK: %[[A:.*]] = linalg.generic {{.*}} ins(%[[H]] :
// CHECK: arith.negf {{.*}} : f32
// CHECK: tensorcore.gemm ins(%[[A]], {{.*}} -> tensor<16x16xf32>
func.func @between(%x: !m) -> !m {
  %w = arith.constant dense<2.0> : !m
  %e = tensor.empty() : !m
  %h = tensorcore.gemm ins(%x, %w : !m, !m) outs(%e : !m) -> !m
  %a = arith.negf %h : !m
  %y = tensorcore.gemm ins(%a, %w : !m, !m) outs(%e : !m) -> !m
  return %y : !m
}

// What a reduction reads or gives stays f32, up to the last op before a GEMM.
// CHECK-LABEL: @normalized(
// CHECK: %[[H:.*]] = tensorcore.gemm {{.*}}xbf16>) outs({{.*}} -> tensor<16x16xf32>
// CHECK: linalg.reduce {{.*}} ins(%[[H]] : tensor<16x16xf32>) outs({{.*}} : tensor<16xf32>)
// CHECK: linalg.broadcast {{.*}} outs({{.*}} : tensor<16x16xf32>)
// CHECK: arith.divf {{.*}} : f32
// CHECK-NEXT: arith.truncf {{.*}} to bf16
func.func @normalized(%x: !m, %zeros: tensor<16xf32>) -> !m {
  %e = tensor.empty() : !m
  %h = tensorcore.gemm ins(%x, %x : !m, !m) outs(%e : !m) -> !m
  %s = linalg.reduce { arith.addf } ins(%h : !m) outs(%zeros : tensor<16xf32>) dimensions = [1]
  %b = linalg.broadcast ins(%s : tensor<16xf32>) outs(%e : !m) dimensions = [1]
  %n = arith.divf %h, %b : !m
  %y = tensorcore.gemm ins(%n, %x : !m, !m) outs(%e : !m) -> !m
  return %y : !m
}

// CHECK-LABEL: @written(
// CHECK-NOT: bf16
// CHECK: return
func.func @written(%x: !m, %e: !m) -> !m {
  %y = tensorcore.gemm {precision = #tensorcore.precision<high>} ins(%x, %x : !m, !m) outs(%e : !m) -> !m
  return %y : !m
}

// CHECK-LABEL: @buffers
// CHECK: <multiply = bf16, accumulate = f32>
func.func @buffers(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %c: memref<64x64xf32>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf32>, memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  return
}
