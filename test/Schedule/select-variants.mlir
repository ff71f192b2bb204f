// DEFINE: %{select} = tc-opt %s --tensorcore-resolve-precision --mlir-print-local-scope
// RUN: %{select} --tensorcore-select-variants -o %t
// RUN: FileCheck %s < %t
// RUN: tc-opt %t --tensorcore-select-variants --mlir-print-local-scope | diff %t -
// RUN: %{select} --tensorcore-select-variants=workspace-limit=0 2>&1 | FileCheck %s --check-prefix=LIMIT

// LIMIT: remark: gathering misaligned operands element by element

!weight = memref<6144x4096xbf16>

// CHECK-LABEL: @static
// CHECK-NOT: scf.if
// LIMIT-LABEL: func.func @static
// LIMIT: scf.if
// LIMIT-NEXT: repack = none
// LIMIT-NEXT: else
// LIMIT-NEXT: load = gather
func.func @static(%a: memref<16x4096xbf16>, %b: !weight, %c: memref<16x6144xbf16>) {
  tensorcore.gemm {transpose_b} ins(%a, %b : memref<16x4096xbf16>, !weight) outs(%c : memref<16x6144xbf16>)
  return
}

// CHECK-LABEL: @dynamic
// CHECK: scf.if
// CHECK: bounds = #tensorcore.bounds<m = [0, {{[0-9]+}}]>
// CHECK: bounds = #tensorcore.bounds<m = [{{[0-9]+}}, 1073741824]>
func.func @dynamic(%a: memref<?x4096xbf16>, %b: !weight, %c: memref<?x6144xbf16>) {
  tensorcore.gemm {transpose_b} ins(%a, %b : memref<?x4096xbf16>, !weight) outs(%c : memref<?x6144xbf16>)
  return
}

// One schedule serves a narrow range.
// CHECK-LABEL: @ranged
// CHECK-NOT: scf.if
func.func @ranged(%a: memref<?x4096xbf16> {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 8>]},
                  %b: !weight, %c: memref<?x6144xbf16>) {
  tensorcore.gemm {transpose_b} ins(%a, %b : memref<?x4096xbf16>, !weight) outs(%c : memref<?x6144xbf16>)
  return
}

// CHECK-LABEL: @few_rows
// CHECK-COUNT-4: tensorcore.gemm
// CHECK-NOT: tensorcore.gemm
func.func @few_rows(%a: memref<?x4096xbf16> {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 200>]},
                    %b: !weight, %c: memref<?x6144xbf16>) {
  tensorcore.gemm {transpose_b} ins(%a, %b : memref<?x4096xbf16>, !weight) outs(%c : memref<?x6144xbf16>)
  return
}

// CHECK-LABEL: @misaligned
// LIMIT-LABEL: func.func @misaligned
// LIMIT-NEXT: load = gather
func.func @misaligned(%a: memref<64x65xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {transpose_b} ins(%a, %a : memref<64x65xf16>, memref<64x65xf16>) outs(%c : memref<64x64xf16>)
  return
}
