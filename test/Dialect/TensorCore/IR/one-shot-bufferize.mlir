// RUN: tc-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=memref.alloc

!t = tensor<64x64xf16>

// CHECK-LABEL: @in_place
// CHECK: tensorcore.gemm {transpose_b} ins(%arg0, %arg1 : {{.*}}) outs(%arg2 : memref
func.func @in_place(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf16>) -> tensor<64x64xf16> {
  %y = tensorcore.gemm {transpose_b}
    ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf16>) -> tensor<64x64xf16>
  return %y : tensor<64x64xf16>
}

// A new buffer needs no copy, because `outs` is overwritten.
// CHECK-LABEL: @outs_is_read
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK: ins(%arg0, %arg1 : {{.*}}) outs(%[[NEW]] :
func.func @outs_is_read(%a: !t, %b: !t) -> !t {
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @among_foreign_ops
// CHECK: tensorcore.gemm {{.*}} outs(%arg2 :
// CHECK: linalg.exp ins(%arg2 : {{.*}}) outs(%arg2 :
func.func @among_foreign_ops(%a: !t, %b: !t, %c: !t) -> !t {
  %x = tensorcore.gemm ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %y = linalg.exp ins(%x : !t) outs(%x : !t) -> !t
  return %y : !t
}
