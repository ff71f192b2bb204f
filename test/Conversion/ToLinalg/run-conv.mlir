// Stock MLIR runs the definitions.
// RUN: tc-opt %s --tensorcore-to-linalg | mlir-opt \
// RUN:   --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops \
// RUN:   --expand-strided-metadata --lower-affine --convert-scf-to-cf \
// RUN:   --convert-to-llvm --reconcile-unrealized-casts \
// RUN: | mlir-runner --entry-point-result=void \
// RUN:   --shared-libs=%llvm_lib/libmlir_runner_utils.so,%llvm_lib/libmlir_c_runner_utils.so \
// RUN: | FileCheck %s

#g = #tensorcore.geometry<strides = [2], padding = [1], padding_after = [0], groups = 2,
                          data = channels_first, filter = oihw>

func.func private @printMemrefF32(tensor<*xf32>)

func.func @main() {
  %x = arith.constant dense<[[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]]> : tensor<1x2x4xf16>
  %w = arith.constant dense<[[[1.0, 10.0]], [[2.0, 3.0]]]> : tensor<2x1x2xf16>
  %dy = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0]]]> : tensor<1x2x2xf16>

  // CHECK: [10, 32],
  // CHECK-NEXT: [15, 33]
  %e0 = tensor.empty() : tensor<1x2x2xf32>
  %y = tensorcore.conv {geometry = #g} ins(%x, %w : tensor<1x2x4xf16>, tensor<2x1x2xf16>)
         outs(%e0 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %u0 = tensor.cast %y : tensor<1x2x2xf32> to tensor<*xf32>
  call @printMemrefF32(%u0) : (tensor<*xf32>) -> ()

  // No window reads the last pixel.
  // CHECK: [10, 2, 20, 0],
  // CHECK-NEXT: [9, 8, 12, 0]
  %e1 = tensor.empty() : tensor<1x2x4xf32>
  %dx = tensorcore.conv_data_grad {geometry = #g} ins(%dy, %w : tensor<1x2x2xf16>, tensor<2x1x2xf16>)
          outs(%e1 : tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  %u1 = tensor.cast %dx : tensor<1x2x4xf32> to tensor<*xf32>
  call @printMemrefF32(%u1) : (tensor<*xf32>) -> ()

  // CHECK: [4, 7]
  // CHECK-NEXT: [24, 43]
  %e2 = tensor.empty() : tensor<2x1x2xf32>
  %dw = tensorcore.conv_filter_grad {geometry = #g} ins(%dy, %x : tensor<1x2x2xf16>, tensor<1x2x4xf16>)
          outs(%e2 : tensor<2x1x2xf32>) -> tensor<2x1x2xf32>
  %u2 = tensor.cast %dw : tensor<2x1x2xf32> to tensor<*xf32>
  call @printMemrefF32(%u2) : (tensor<*xf32>) -> ()
  return
}
