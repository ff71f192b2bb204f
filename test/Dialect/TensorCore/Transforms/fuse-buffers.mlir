// RUN: tc-opt %s --tensorcore-decompose --tensorcore-fuse --tensorcore-bufferize \
// RUN:   --tensorcore-fold-views --tensorcore-fuse-rows --tensorcore-merge-launches \
// RUN:   | FileCheck %s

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

// One block for the row would leave the other SMs idle, so each pass is a kernel.
// CHECK-LABEL: @one_long_row
// CHECK-COUNT-2: tc_host.fused
// CHECK-NOT: tc_host
// CHECK: return
func.func @one_long_row(%x: tensor<1000000xf32>) -> tensor<1000000xf32> {
  %0 = tensor.empty() : tensor<1000000xf32>
  %1 = linalg.softmax dimension(0) ins(%x : tensor<1000000xf32>) outs(%0 : tensor<1000000xf32>) -> tensor<1000000xf32>
  return %1 : tensor<1000000xf32>
}

// The two ops see the temporary in different shapes, so the group has three loops.
// CHECK-LABEL: @reshaped
// CHECK: tc_host.fused {{.*}} sizes = array<i64: 4, 2, 8>
// CHECK-NEXT: linalg.abs
// CHECK-NEXT: linalg.reduce
func.func @reshaped(%x: memref<8x8xf32>, %y: memref<4xf32>) {
  %0 = memref.alloc() : memref<8x8xf32>
  linalg.abs ins(%x : memref<8x8xf32>) outs(%0 : memref<8x8xf32>)
  %1 = memref.collapse_shape %0 [[0, 1]] : memref<8x8xf32> into memref<64xf32>
  %2 = memref.expand_shape %1 [[0, 1]] output_shape [4, 16] : memref<64xf32> into memref<4x16xf32>
  linalg.reduce {arith.addf} ins(%2 : memref<4x16xf32>) outs(%y : memref<4xf32>) dimensions = [1]
  return
}

// The GEMM needs the first op and not the second, so it moves behind both. The
// last op needs the GEMM, and stays.
// CHECK-LABEL: @independent
// CHECK: tc_host.merged
// CHECK-NEXT: linalg.abs
// CHECK-NEXT: linalg.floor
// CHECK-NEXT: }
// CHECK-NEXT: tensorcore.gemm
// CHECK-NEXT: linalg.ceil
!m = memref<32x32xf16>
func.func @independent(%a: !m, %b: !m, %c: !m, %d: memref<9xf32>) {
  linalg.abs ins(%a : !m) outs(%b : !m)
  tensorcore.gemm ins(%a, %b : !m, !m) outs(%c : !m)
  linalg.floor ins(%d : memref<9xf32>) outs(%d : memref<9xf32>)
  linalg.ceil ins(%c : !m) outs(%b : !m)
  return
}

// CHECK-LABEL: @longer_than_a_launch
// CHECK-NOT: tc_host
!large = memref<9000000xf32>
func.func @longer_than_a_launch(%a: !large, %b: !large) {
  linalg.abs ins(%a : !large) outs(%a : !large)
  linalg.abs ins(%b : !large) outs(%b : !large)
  return
}
