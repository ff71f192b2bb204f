// DEFINE: %{select} = tc-opt %s --tensorcore-set-target=chip=sm_75 --tensorcore-resolve-precision
// RUN: %{select} --tensorcore-select-instruction=min-matrix-size=32 \
// RUN:   --mlir-print-local-scope 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK --implicit-check-not=remark: < %t
// RUN: not tc-opt %s --tensorcore-pipeline="chip=sm_75 min-matrix-size=32 require-tensor-cores=true" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STRICT --implicit-check-not=error:

// CHECK-LABEL: @missing_type
// CHECK: instruction = fma
func.func @missing_type(%a: memref<64x64xbf16>, %c: memref<64x64xf32>) {
  // STRICT: [[#@LINE+2]]:3: error: require-tensor-cores is set, but no tensor-core kernel
  // REMARK: [[#@LINE+1]]:3: remark: falling back to fma: no tensor-core kernel multiplies bf16 on sm_75
  tensorcore.gemm ins(%a, %a : memref<64x64xbf16>, memref<64x64xbf16>) outs(%c : memref<64x64xf32>)
  return
}

// CHECK-LABEL: @small
// CHECK: instruction = fma
func.func @small(%a: memref<16x16xf16>, %c: memref<16x16xf32>) {
  // STRICT: [[#@LINE+2]]:3: error: require-tensor-cores is set, but 16x16x16 is below
  // REMARK: [[#@LINE+1]]:3: remark: falling back to fma: 16x16x16 is below min-matrix-size=32
  tensorcore.gemm ins(%a, %a : memref<16x16xf16>, memref<16x16xf16>) outs(%c : memref<16x16xf32>)
  return
}

// CHECK-LABEL: @one_side_reaches_the_size
// CHECK: instruction = mma_sync
func.func @one_side_reaches_the_size(%a: memref<8x32xf16>, %b: memref<32x8xf16>, %c: memref<8x8xf32>) {
  tensorcore.gemm ins(%a, %b : memref<8x32xf16>, memref<32x8xf16>) outs(%c : memref<8x8xf32>)
  return
}

// CHECK-LABEL: @pinning_beats_options
// CHECK: instruction = mma_sync
// CHECK: instruction = fma
func.func @pinning_beats_options(%a: memref<16x16xf16>, %c: memref<16x16xf32>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<instruction = mma_sync>}
    ins(%a, %a : memref<16x16xf16>, memref<16x16xf16>) outs(%c : memref<16x16xf32>)
  tensorcore.gemm {schedule = #tensorcore.schedule<instruction = fma>}
    ins(%a, %a : memref<16x16xf16>, memref<16x16xf16>) outs(%c : memref<16x16xf32>)
  return
}
