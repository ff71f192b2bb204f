// RUN: tc-opt %s --tensorcore-raise --verify-diagnostics | FileCheck %s --implicit-check-not=epilogue
// RUN: tc-run %s --device sim --check --entry filled
// RUN: tc-run %s --device sim --check --entry written_after_the_fill
// RUN: tc-run %s --device sim --check --entry transposed_result

!in = memref<24x24xf16>
!out = memref<24x24xf32>

// CHECK-LABEL: @filled
// CHECK-NOT: linalg.fill
// CHECK: tensorcore.gemm ins(%arg0, %arg1 : {{.*}}) outs(%arg2 :
func.func @filled(%a: !in, %b: !in, %c: !out) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : !out)
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : !out)
  return
}

// CHECK-LABEL: @written_after_the_fill
// CHECK: linalg.fill
// CHECK: tensorcore.gemm {{.*}} epilogue
// CHECK: arith.addf
func.func @written_after_the_fill(%a: !in, %b: !in, %c: !out) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : !out)
  linalg.copy ins(%a : !in) outs(%c : !out)
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : !out)
  return
}

// CHECK-LABEL: @transposed_result
// CHECK: tensorcore.gemm {transpose_a, transpose_b} ins(%arg1, %arg0 : {{.*}} epilogue
func.func @transposed_result(%a: !in, %b: !in, %c: !out) {
  linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                                   affine_map<(m, n, k) -> (n, m)>]
    ins(%a, %b : !in, !in) outs(%c : !out)
  return
}
