// RUN: tc-opt %s --cse --canonicalize | FileCheck %s

!t = tensor<64x64xf16>

// CHECK-LABEL: @pure
// CHECK-NEXT: %[[Y:.*]] = tensorcore.gemm
// CHECK-NEXT: return %[[Y]], %[[Y]]
func.func @pure(%a: !t, %b: !t) -> (!t, !t) {
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %same = tensorcore.gemm ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %unused = tensorcore.gemm ins(%b, %a : !t, !t) outs(%a : !t) -> !t
  return %y, %same : !t, !t
}

// CHECK-LABEL: @writes
// CHECK-NEXT: tensorcore.gemm
func.func @writes(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}
