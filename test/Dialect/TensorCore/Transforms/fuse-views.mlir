// RUN: tc-opt %s --tensorcore-fuse | FileCheck %s
// RUN: tc-opt %s --tensorcore-fuse --tensorcore-bufferize --tensorcore-fold-views | FileCheck %s --check-prefix=BUFFERS
// RUN: tc-run %s --entry rotate_half --device sim --check
// RUN: tc-run %s --entry last_row --device sim --check

#one = affine_map<(i) -> (i)>

// The bias is added in the GEMM's order, so the two transposes meet and cancel.
// CHECK-LABEL: @transposes_cancel
// CHECK-NOT: linalg
// CHECK: tensorcore.gemm {{.*}} epilogue
// CHECK-NOT: linalg
!square = tensor<32x32xf16>
func.func @transposes_cancel(%x: !square, %bias: tensor<32xf16>) -> !square {
  %e = tensor.empty() : !square
  %0 = tensorcore.gemm ins(%x, %x : !square, !square) outs(%e : !square) -> !square
  %1 = linalg.transpose ins(%0 : !square) outs(%e : !square) permutation = [1, 0]
  %2 = linalg.broadcast ins(%bias : tensor<32xf16>) outs(%e : !square) dimensions = [1]
  %3 = linalg.add ins(%1, %2 : !square, !square) outs(%e : !square) -> !square
  %4 = linalg.transpose ins(%3 : !square) outs(%e : !square) permutation = [1, 0]
  return %4 : !square
}

// A concat of equal parts is a choice by a loop of its own.
// CHECK-LABEL: @rotate_half
// CHECK-NOT: tensor.concat
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<32x2x16xf16>)
// CHECK: linalg.index 1
// CHECK: arith.select
// CHECK-NOT: linalg.generic
!half = tensor<32x16xf16>
func.func @rotate_half(%x: !square, %sines: !square) -> !square {
  %e = tensor.empty() : !square
  %low = tensor.extract_slice %x[0, 0] [32, 16] [1, 1] : !square to !half
  %high = tensor.extract_slice %x[0, 16] [32, 16] [1, 1] : !square to !half
  %negated = linalg.negf ins(%high : !half) outs(%low : !half) -> !half
  %turned = tensor.concat dim(1) %negated, %low : (!half, !half) -> !square
  %0 = linalg.mul ins(%turned, %sines : !square, !square) outs(%e : !square) -> !square
  return %0 : !square
}

// A gather of consecutive indices is a slice, and its check is known to pass.
// CHECK-LABEL: @gather_in_order
// CHECK-NOT: cf.assert
// CHECK: tensor.extract_slice %arg0[3] [8] [1]
// CHECK-NOT: linalg
func.func @gather_in_order(%x: tensor<16xf32>) -> tensor<8xf32> {
  %three = arith.constant 3 : index
  %size = arith.constant 16 : index
  %e = tensor.empty() : tensor<8xf32>
  %0 = linalg.generic {indexing_maps = [#one], iterator_types = ["parallel"]} outs(%e : tensor<8xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %at = arith.addi %i, %three : index
    %fits = arith.cmpi slt, %at, %size : index
    cf.assert %fits, "out of range"
    %element = tensor.extract %x[%at] : tensor<16xf32>
    linalg.yield %element : f32
  } -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// An op that may fail is not shrunk, so it checks the elements that nothing reads.
// CHECK-LABEL: @checks_stay_whole
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<16xi32>)
// CHECK: arith.divsi
func.func @checks_stay_whole(%x: tensor<16xi32>) -> tensor<2xi32> {
  %0 = linalg.div ins(%x, %x : tensor<16xi32>, tensor<16xi32>) outs(%x : tensor<16xi32>) -> tensor<16xi32>
  %1 = tensor.extract_slice %0[0] [2] [1] : tensor<16xi32> to tensor<2xi32>
  %2 = linalg.add ins(%1, %1 : tensor<2xi32>, tensor<2xi32>) outs(%1 : tensor<2xi32>) -> tensor<2xi32>
  return %2 : tensor<2xi32>
}

// CHECK-LABEL: @last_row
// CHECK: tensorcore.gemm ins(%{{.*}}, %arg0 : tensor<1x32xf16>, tensor<32x32xf16>)
// CHECK: tensorcore.gemm ins(%{{.*}}, %arg0 : tensor<1x32xf16>, tensor<32x32xf16>)
func.func @last_row(%x: !square) -> tensor<1x32xf16> {
  %e = tensor.empty() : !square
  %0 = tensorcore.gemm ins(%x, %x : !square, !square) outs(%e : !square) -> !square
  %1 = linalg.add ins(%0, %x : !square, !square) outs(%e : !square) -> !square
  %2 = tensorcore.gemm ins(%1, %x : !square, !square) outs(%e : !square) -> !square
  %3 = tensor.extract_slice %2[31, 0] [1, 32] [1, 1] : !square to tensor<1x32xf16>
  return %3 : tensor<1x32xf16>
}

// The cost model stores an exponential that many elements read, and repeats one
// that few do.
// CHECK-LABEL: @broadcast_to_many
// CHECK-COUNT-2: linalg.generic
!many = tensor<65536x1024xf32>
func.func @broadcast_to_many(%x: !many, %row: tensor<1024xf32>) -> !many {
  %0 = linalg.exp ins(%row : tensor<1024xf32>) outs(%row : tensor<1024xf32>) -> tensor<1024xf32>
  %1 = linalg.broadcast ins(%0 : tensor<1024xf32>) outs(%x : !many) dimensions = [0]
  %2 = linalg.mul ins(%x, %1 : !many, !many) outs(%x : !many) -> !many
  return %2 : !many
}

// CHECK-LABEL: @broadcast_to_few
// CHECK: linalg.generic
// CHECK-NOT: linalg.generic
!few = tensor<16x1024xf32>
func.func @broadcast_to_few(%x: !few, %row: tensor<1024xf32>) -> !few {
  %0 = linalg.exp ins(%row : tensor<1024xf32>) outs(%row : tensor<1024xf32>) -> tensor<1024xf32>
  %1 = linalg.broadcast ins(%0 : tensor<1024xf32>) outs(%x : !few) dimensions = [0]
  %2 = linalg.mul ins(%x, %1 : !few, !few) outs(%x : !few) -> !few
  return %2 : !few
}

// CHECK-LABEL: @constants
// CHECK: arith.constant dense<[1, 4, 9, 7]>
// CHECK-NOT: linalg
func.func @constants() -> tensor<4xi32> {
  %x = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %seven = arith.constant dense<7> : tensor<1xi32>
  %0 = linalg.mul ins(%x, %x : tensor<3xi32>, tensor<3xi32>) outs(%x : tensor<3xi32>) -> tensor<3xi32>
  %1 = tensor.concat dim(0) %0, %seven : (tensor<3xi32>, tensor<1xi32>) -> tensor<4xi32>
  return %1 : tensor<4xi32>
}

// A division by zero is left for the kernel to report.
// CHECK-LABEL: @constants_that_fail
// CHECK: arith.divsi
func.func @constants_that_fail() -> tensor<2xi32> {
  %x = arith.constant dense<[1, 0]> : tensor<2xi32>
  %y = arith.constant dense<[5, 6]> : tensor<2xi32>
  %0 = linalg.div ins(%y, %x : tensor<2xi32>, tensor<2xi32>) outs(%x : tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// BUFFERS-LABEL: @parts_are_written_in_place
// BUFFERS-NOT: memref.copy
// BUFFERS: tensorcore.gemm {{.*}} outs(%{{.*}} : memref<32x32xf16, strided<[48, 1]>>)
// BUFFERS: linalg.generic {{.*}} outs(%{{.*}} : memref<32x16xf16, strided<[48, 1], offset: 32>>)
// BUFFERS-NOT: memref.copy
func.func @parts_are_written_in_place(%x: !square, %y: !half) -> tensor<32x48xf16> {
  %e = tensor.empty() : !square
  %0 = tensorcore.gemm ins(%x, %x : !square, !square) outs(%e : !square) -> !square
  %1 = linalg.exp ins(%y : !half) outs(%y : !half) -> !half
  %2 = tensor.concat dim(1) %0, %1 : (!square, !half) -> tensor<32x48xf16>
  return %2 : tensor<32x48xf16>
}
