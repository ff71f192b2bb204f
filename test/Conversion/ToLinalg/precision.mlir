// RUN: tc-opt %s --tensorcore-to-linalg --mlir-print-local-scope | FileCheck %s --implicit-check-not=tensorcore.

// CHECK-LABEL: @mixed_signs
// CHECK: arith.extui {{.*}} i8 to i32
// CHECK: arith.extsi {{.*}} i8 to i32
// CHECK: arith.muli
func.func @mixed_signs(%a: memref<64x64xui8>, %b: memref<64x64xi8>, %c: memref<64x64xi32>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xui8>, memref<64x64xi8>) outs(%c : memref<64x64xi32>)
  return
}

// CHECK-LABEL: @blocks
// CHECK: (d0, d1, d2) -> (d1 floordiv 128, d2 floordiv 128)
func.func @blocks(%a: memref<64x256xf8E4M3FN>, %b: memref<256x64xf8E4M3FN>, %c: memref<64x64xf32>, %s: memref<1x2xf32>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x256xf8E4M3FN>, memref<256x64xf8E4M3FN>) outs(%c : memref<64x64xf32>)
    scale_b(%s : memref<1x2xf32>)
  return
}

!v = tensor<16x4xf16>
!metadata = tensor<1x1x32xi32>
!w = tensor<16x8xf16>
!c = tensor<16x16xf8E5M2>

// CHECK-LABEL: @on_tensors
// CHECK: cf.assert {{.*}} "the matrix is not 2:4 sparse"
// CHECK: tensor.extract {{.*}} : tensor<1x1x32xi32>
// CHECK: arith.truncf {{.*}} f32 to f8E5M2
// CHECK: iterator_types = ["reduction", "reduction"]
func.func @on_tensors(%w: !w, %v: !v, %metadata: !metadata, %c: !c, %m: tensor<f32>) -> (!c, tensor<f32>) {
  %thin = tensorcore.prune ins(%w : !w) outs(%w : !w) -> !w
  %s:2 = tensorcore.compress ins(%thin : !w) outs(%v, %metadata : !v, !metadata) -> !v, !metadata
  %y:2 = tensorcore.gemm {transpose_b} ins(%s#0, %w : !v, !w) outs(%c : !c)
    amax(%m : tensor<f32>) sparse_a(%s#1 : !metadata) -> !c, tensor<f32>
  return %y#0, %y#1 : !c, tensor<f32>
}
