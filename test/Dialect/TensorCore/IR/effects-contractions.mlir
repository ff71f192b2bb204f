// RUN: tc-opt %s --cse --canonicalize | FileCheck %s

!m = memref<8x8xf16>
!t = tensor<8x8xf16>

// CHECK-LABEL: @grouped_writes
// CHECK: memref.load
// CHECK-NEXT: tensorcore.grouped_gemm
// CHECK-NEXT: memref.load
func.func @grouped_writes(%a: !m, %b: memref<2x8x8xf16>, %g: memref<2xi32>, %c: !m, %i: index) -> (f16, f16) {
  %before = memref.load %c[%i, %i] : !m
  tensorcore.grouped_gemm ins(%a, %b, %g : !m, memref<2x8x8xf16>, memref<2xi32>) outs(%c : !m)
  %after = memref.load %c[%i, %i] : !m
  return %before, %after : f16, f16
}

// CHECK-LABEL: @pure_on_tensors
// CHECK-NEXT: %[[Y:.*]] = tensorcore.gemm {{.*}} beta(%arg3)
// CHECK-NEXT: %[[Z:.*]] = tensorcore.gemm {{.*}} alpha(%arg3)
// CHECK-NEXT: return %[[Y]], %[[Y]], %[[Z]]
func.func @pure_on_tensors(%a: !t, %b: tensor<2x8x8xf16>, %g: tensor<2xi32>, %x: f32) -> (!t, !t, !t) {
  %y = tensorcore.gemm ins(%a, %a : !t, !t) outs(%a : !t) beta(%x) -> !t
  %same = tensorcore.gemm ins(%a, %a : !t, !t) outs(%a : !t) beta(%x) -> !t
  %other = tensorcore.gemm ins(%a, %a : !t, !t) outs(%a : !t) alpha(%x) -> !t
  %unused = tensorcore.grouped_gemm ins(%a, %b, %g : !t, tensor<2x8x8xf16>, tensor<2xi32>) outs(%a : !t) -> !t
  return %y, %same, %other : !t, !t, !t
}
