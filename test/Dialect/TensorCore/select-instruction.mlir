// RUN: tc-opt %s --tensorcore-select-instruction --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @unpinned
// CHECK: #tensorcore.schedule<instruction = wgmma>
func.func @unpinned(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

// CHECK-LABEL: @other_fields
// CHECK: #tensorcore.schedule<instruction = wgmma, stages = 3>
func.func @other_fields(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>, schedule = #tensorcore.schedule<stages = 3>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @too_early(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the precision is not resolved; run tensorcore-resolve-precision first}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @no_instruction(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{sm_90a has no instruction that multiplies 'f16' and accumulates in 'f64'}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f64>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @conversion(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{no kernel multiplies operands of 'f16' as 'bf16'}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = bf16, accumulate = f32>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}
