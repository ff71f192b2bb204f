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

func.func @no_wgmma(%a: memref<64x64xf64>, %b: memref<64x64xf64>, %c: memref<64x64xf64>) {
  // expected-error @below {{sm_90a has no wgmma that multiplies 'f64' and accumulates in 'f64'; no chip has one}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f64, accumulate = f64>, schedule = #tensorcore.schedule<instruction = wgmma>}
    ins(%a, %b : memref<64x64xf64>, memref<64x64xf64>) outs(%c : memref<64x64xf64>)
  return
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80">} {
func.func @sparse_fp8(%a: memref<64x32xf8E4M3FN>, %b: memref<64x64xf8E4M3FN>, %c: memref<64x64xf32>, %metadata: memref<1x4x32xi32>) {
  // expected-error @below {{multiplies sparse 'f8E4M3FN' and accumulates in 'f32'; the chips that have one are sm_89, sm_90, sm_90a, sm_100, sm_120}}
  tensorcore.gemm {transpose_b, precision = #tensorcore.precision<multiply = f8E4M3FN, accumulate = f32>}
    ins(%a, %b : memref<64x32xf8E4M3FN>, memref<64x64xf8E4M3FN>) outs(%c : memref<64x64xf32>)
    sparse_a(%metadata : memref<1x4x32xi32>)
  return
}
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80">} {
// CHECK-LABEL: @widened
// CHECK: <instruction = mma_sync>
func.func @widened(%a: memref<64x64xf8E4M3FN>, %b: memref<64x64xf8E4M3FN>, %c: memref<64x64xf32>) {
  // expected-remark @below {{widening e4m3 to f16, which is exact, as sm_80 has no instruction for it}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f8E4M3FN, accumulate = f32>}
    ins(%a, %b : memref<64x64xf8E4M3FN>, memref<64x64xf8E4M3FN>) outs(%c : memref<64x64xf32>)
  return
}
}

// -----

// CHECK-LABEL: @n_major
// CHECK: <instruction = wgmma>
func.func @n_major(%a: memref<64x64xf8E4M3FN>, %b: memref<64x64xf8E4M3FN>, %c: memref<64x64xf32>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f8E4M3FN, accumulate = f32>}
    ins(%a, %b : memref<64x64xf8E4M3FN>, memref<64x64xf8E4M3FN>) outs(%c : memref<64x64xf32>)
  return
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_75">} {
// CHECK-LABEL: @no_tf32
// CHECK: <instruction = fma>
func.func @no_tf32(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %c: memref<64x64xf32>) {
  // expected-remark @below {{falling back to fma: no tensor-core kernel multiplies tf32 on sm_75}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = tf32, accumulate = f32>}
    ins(%a, %b : memref<64x64xf32>, memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  return
}
}
