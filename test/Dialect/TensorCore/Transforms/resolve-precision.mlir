// RUN: tc-opt %s --tensorcore-resolve-precision | FileCheck %s --check-prefixes=CHECK,HIGH
// RUN: tc-opt %s --tensorcore-resolve-precision=precision=fast | FileCheck %s --check-prefixes=CHECK,FAST -DHALF=bf16
// RUN: tc-opt %s --tensorcore-resolve-precision="precision=fast preferred-type=f16" | FileCheck %s --check-prefixes=CHECK,FAST -DHALF=f16
// RUN: tc-opt %s --tensorcore-set-target=chip=sm_75 --tensorcore-resolve-precision=precision=fast | FileCheck %s --check-prefixes=CHECK,FAST -DHALF=f16

// CHECK-LABEL: @unwritten
// CHECK: {precision = #tensorcore.precision<multiply = f16, accumulate = f32>}
func.func @unwritten(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK-LABEL: @mode
// CHECK: <multiply = bf16, accumulate = f32>
func.func @mode(%a: tensor<64x64xbf16>, %b: tensor<64x64xbf16>, %c: tensor<64x64xbf16>) -> tensor<64x64xbf16> {
  %y = tensorcore.gemm {precision = #tensorcore.precision<fast>}
    ins(%a, %b : tensor<64x64xbf16>, tensor<64x64xbf16>) outs(%c : tensor<64x64xbf16>) -> tensor<64x64xbf16>
  return %y : tensor<64x64xbf16>
}

// CHECK-LABEL: @pinned
// CHECK: <multiply = bf16, accumulate = f32>
func.func @pinned(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = bf16, accumulate = f32>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK-LABEL: @single
// HIGH: <multiply = bf16, accumulate = f32, pieces = 3, fold = 32>
// FAST: <multiply = [[HALF]], accumulate = f32>
func.func @single(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %c: memref<64x64xf32>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf32>, memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  return
}

// CHECK-LABEL: @op_beats_option
// CHECK: <multiply = tf32, accumulate = f32>
func.func @op_beats_option(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %c: memref<64x64xf32>) {
  tensorcore.gemm {precision = #tensorcore.precision<medium>}
    ins(%a, %b : memref<64x64xf32>, memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  return
}

// CHECK-LABEL: @double
// CHECK: <multiply = f64, accumulate = f64>
func.func @double(%a: memref<64x64xf64>, %b: memref<64x64xf64>, %c: memref<64x64xf64>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf64>, memref<64x64xf64>) outs(%c : memref<64x64xf64>)
  return
}

// CHECK-LABEL: @fp8
// HIGH: <multiply = f8E5M2, accumulate = f32, fold = 128>
// FAST: <multiply = f8E5M2, accumulate = f32>
func.func @fp8(%a: memref<64x64xf8E5M2>, %b: memref<64x64xf8E4M3FN>, %c: memref<64x64xf32>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf8E5M2>, memref<64x64xf8E4M3FN>) outs(%c : memref<64x64xf32>)
  return
}

// CHECK-LABEL: @integers
// CHECK: <multiply = ui8, accumulate = i32>
func.func @integers(%a: memref<64x64xui8>, %b: memref<64x64xi8>, %c: memref<64x64xi32>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xui8>, memref<64x64xi8>) outs(%c : memref<64x64xi32>)
  return
}
