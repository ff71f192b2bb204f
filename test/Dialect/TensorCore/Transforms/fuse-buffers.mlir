// RUN: tc-opt %s --tensorcore-decompose --tensorcore-fuse --tensorcore-bufferize \
// RUN:   --tensorcore-fold-views --tensorcore-fuse-rows | FileCheck %s

!x = tensor<16x4x32xf16>
!heads = tensor<4x16x32xf16>
!w = tensor<32x32xf16>

// CHECK-LABEL: @heads
// CHECK-NOT: linalg
// CHECK: tensorcore.gemm ins({{.*}} : memref<4x16x32xf16, strided<[32, 128, 1]>>,
// CHECK-SAME: outs({{.*}} : memref<4x16x32xf16, strided<[32, 128, 1]>>)
// CHECK-NEXT: return
func.func @heads(%x: !x, %w: !w) -> !x {
  %0 = tensor.empty() : !heads
  %1 = linalg.transpose ins(%x : !x) outs(%0 : !heads) permutation = [1, 0, 2]
  %2 = tensor.empty() : !heads
  %3 = tensorcore.gemm ins(%1, %w : !heads, !w) outs(%2 : !heads) -> !heads
  %4 = tensor.empty() : !x
  %5 = linalg.transpose ins(%3 : !heads) outs(%4 : !x) permutation = [1, 0, 2]
  return %5 : !x
}

// CHECK-LABEL: @source_changes
// CHECK: linalg.transpose
func.func @source_changes(%a: memref<32x32xf16>, %b: memref<32x32xf16>, %c: memref<32x32xf16>) {
  %0 = memref.alloc() : memref<32x32xf16>
  linalg.transpose ins(%a : memref<32x32xf16>) outs(%0 : memref<32x32xf16>) permutation = [1, 0]
  linalg.copy ins(%b : memref<32x32xf16>) outs(%a : memref<32x32xf16>)
  tensorcore.gemm ins(%0, %b : memref<32x32xf16>, memref<32x32xf16>) outs(%c : memref<32x32xf16>)
  return
}

// CHECK-LABEL: @softmax
// CHECK: tc_host.fused
// CHECK: arith.max
// CHECK: math.exp
// CHECK: arith.divf
// CHECK: linalg.yield
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @softmax(%x: tensor<8x16384xf32>) -> tensor<8x16384xf32> {
  %0 = tensor.empty() : tensor<8x16384xf32>
  %1 = linalg.softmax dimension(1) ins(%x : tensor<8x16384xf32>) outs(%0 : tensor<8x16384xf32>) -> tensor<8x16384xf32>
  return %1 : tensor<8x16384xf32>
}

// CHECK-LABEL: @too_long_for_registers
// CHECK-NOT: tc_host.fused
func.func @too_long_for_registers(%x: tensor<8x16385xf32>) -> tensor<8x16385xf32> {
  %0 = tensor.empty() : tensor<8x16385xf32>
  %1 = linalg.softmax dimension(1) ins(%x : tensor<8x16385xf32>) outs(%0 : tensor<8x16385xf32>) -> tensor<8x16385xf32>
  return %1 : tensor<8x16385xf32>
}
