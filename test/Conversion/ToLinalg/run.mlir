// Stock MLIR runs the definition.
// RUN: tc-opt %s --tensorcore-to-linalg | mlir-opt \
// RUN:   --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops \
// RUN:   --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:   --convert-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner --entry-point-result=void \
// RUN:   --shared-libs=%llvm_lib/libmlir_runner_utils.so,%llvm_lib/libmlir_c_runner_utils.so \
// RUN: | FileCheck %s

!a = tensor<5x1xf16>
!b = tensor<4x1x1xf16>
!c = tensor<5x1xf32>
!row = tensor<1x2xf32>

func.func private @printMemrefF32(memref<*xf32>)

memref.global constant @a : memref<5x1xf16> = dense<[[1.0], [2.0], [3.0], [4.0], [5.0]]>
memref.global constant @b : memref<4x1x1xf16> = dense<[[[1.0]], [[10.0]], [[100.0]], [[1000.0]]]>

func.func @show(%x: tensor<?x?xf32>) {
  %buffer = bufferization.to_buffer %x read_only : tensor<?x?xf32> to memref<?x?xf32, strided<[?, ?], offset: ?>>
  %any = memref.cast %buffer : memref<?x?xf32, strided<[?, ?], offset: ?>> to memref<*xf32>
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  return
}

func.func @grouped(%groups: tensor<4xi32>) {
  %a = arith.constant dense<[[1.0], [2.0], [3.0], [4.0], [5.0]]> : !a
  %b = arith.constant dense<[[[1.0]], [[10.0]], [[100.0]], [[1000.0]]]> : !b
  %c = arith.constant dense<7.0> : !c
  %y = tensorcore.grouped_gemm ins(%a, %b, %groups : !a, !b, tensor<4xi32>) outs(%c : !c) -> !c
  %shown = tensor.cast %y : !c to tensor<?x?xf32>
  call @show(%shown) : (tensor<?x?xf32>) -> ()
  return
}

memref.global constant @groups : memref<4xi32> = dense<[0, 3, 0, 1]>

func.func @grouped_memrefs() {
  %a = memref.get_global @a : memref<5x1xf16>
  %b = memref.get_global @b : memref<4x1x1xf16>
  %groups = memref.get_global @groups : memref<4xi32>
  %c = memref.alloca() : memref<5x1xf32>
  %two = arith.constant 2.0 : f32
  tensorcore.grouped_gemm ins(%a, %b, %groups : memref<5x1xf16>, memref<4x1x1xf16>, memref<4xi32>)
    outs(%c : memref<5x1xf32>) alpha(%two)
  %any = memref.cast %c : memref<5x1xf32> to memref<*xf32>
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  return
}

// The accumulators are 6 and NaN, and `outs` holds NaN and 10.
func.func @scaled(%alpha: f32, %beta: f32) {
  %a = arith.constant dense<2.0> : tensor<1x1xf16>
  %b = arith.constant dense<[[3.0, 0x7E00]]> : tensor<1x2xf16>
  %c = arith.constant dense<[[0x7FC00000, 10.0]]> : !row
  %bias = arith.constant dense<[100.0, 200.0]> : tensor<2xf32>
  %y = tensorcore.gemm ins(%a, %b : tensor<1x1xf16>, tensor<1x2xf16>) outs(%c : !row)
    alpha(%alpha) beta(%beta) extras(%bias : tensor<2xf32>) maps [affine_map<(m, n) -> (n)>]
    epilogue {
    ^bb0(%acc: f32, %shift: f32, %old: f32):
      %shifted = arith.addf %acc, %shift : f32
      tensorcore.yield %shifted : f32
    } -> !row
  %shown = tensor.cast %y : !row to tensor<?x?xf32>
  call @show(%shown) : (tensor<?x?xf32>) -> ()
  return
}

func.func @batches() {
  %a = arith.constant dense<[[[[1.0]]], [[[2.0]]]]> : tensor<2x1x1x1xf16>
  %b = arith.constant dense<[[[3.0]], [[5.0]], [[7.0]]]> : tensor<3x1x1xf16>
  %c = tensor.empty() : tensor<2x3x1x1xf32>
  %y = tensorcore.gemm ins(%a, %b : tensor<2x1x1x1xf16>, tensor<3x1x1xf16>)
    outs(%c : tensor<2x3x1x1xf32>) -> tensor<2x3x1x1xf32>
  %matrix = tensor.collapse_shape %y [[0], [1, 2, 3]] : tensor<2x3x1x1xf32> into tensor<2x3xf32>
  %shown = tensor.cast %matrix : tensor<2x3xf32> to tensor<?x?xf32>
  call @show(%shown) : (tensor<?x?xf32>) -> ()
  return
}

func.func @empty_k() {
  %a = tensor.empty() : tensor<1x0xf16>
  %b = tensor.empty() : tensor<0x2xf16>
  %c = arith.constant dense<7.0> : !row
  %y = tensorcore.gemm ins(%a, %b : tensor<1x0xf16>, tensor<0x2xf16>) outs(%c : !row) -> !row
  %shown = tensor.cast %y : !row to tensor<?x?xf32>
  call @show(%shown) : (tensor<?x?xf32>) -> ()
  return
}

func.func @main() {
  // A negative size counts as zero, and rows after the last group are zero.
  // CHECK: [1],
  // CHECK-NEXT: [2000],
  // CHECK-NEXT: [3000],
  // CHECK-NEXT: [0],
  // CHECK-NEXT: [0]]
  %short = arith.constant dense<[1, 0, -2, 2]> : tensor<4xi32>
  call @grouped(%short) : (tensor<4xi32>) -> ()

  // Groups end at the last row.
  // CHECK: [1],
  // CHECK-NEXT: [2],
  // CHECK-NEXT: [30],
  // CHECK-NEXT: [40],
  // CHECK-NEXT: [50]]
  %long = arith.constant dense<[2, 2147483647, 2147483647, 1]> : tensor<4xi32>
  call @grouped(%long) : (tensor<4xi32>) -> ()

  // CHECK: [20],
  // CHECK-NEXT: [40],
  // CHECK-NEXT: [60],
  // CHECK-NEXT: [8000],
  // CHECK-NEXT: [0]]
  call @grouped_memrefs() : () -> ()

  // An alpha or beta of zero hides a NaN.
  // CHECK: [112, {{-?}}nan]
  // CHECK: [{{-?}}nan, 220]
  %zero = arith.constant 0.0 : f32
  %two = arith.constant 2.0 : f32
  call @scaled(%two, %zero) : (f32, f32) -> ()
  call @scaled(%zero, %two) : (f32, f32) -> ()

  // CHECK: [3, 5, 7],
  // CHECK-NEXT: [6, 10, 14]]
  call @batches() : () -> ()

  // CHECK: [0, 0]]
  call @empty_k() : () -> ()
  return
}
