// RUN: tc-opt %s --tensorcore-bufferize | FileCheck %s

!t = tensor<64x64xf16>

// CHECK-LABEL: @trailing_buffer
// CHECK-SAME: %arg2: memref<64x64xf16>) {
// CHECK-NEXT: ins(%arg0, %arg1 : {{.*}}) outs(%arg2 :
// CHECK-NEXT: return{{$}}
func.func @trailing_buffer(%a: !t, %b: !t) -> !t {
  %empty = tensor.empty() : !t
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  return %y : !t
}

// A tensor argument is never written.
// CHECK-LABEL: @outs_is_an_argument
// CHECK-NEXT: ins(%arg0, %arg1 : {{.*}}) outs(%arg3 :
// CHECK-NEXT: return
func.func @outs_is_an_argument(%a: !t, %b: !t, %c: !t) -> !t {
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @outs_is_an_operand
// CHECK-NEXT: ins(%arg0, %arg1 : {{.*}}) outs(%arg2 :
// CHECK-NEXT: return
func.func @outs_is_an_operand(%a: !t, %b: !t) -> !t {
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  return %y : !t
}

// Buffers follow the order of the results, not that of the ops.
// CHECK-LABEL: @chain
// CHECK-NEXT: ins(%arg0, %arg1 : {{.*}}) outs(%arg3 :
// CHECK-NEXT: ins(%arg3, %arg1 : {{.*}}) outs(%arg2 :
// CHECK-NEXT: return
func.func @chain(%a: !t, %b: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %x = tensorcore.gemm ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  %y = tensorcore.gemm ins(%x, %b : !t, !t) outs(%x : !t) -> !t
  return %y, %x : !t, !t
}

// CHECK-LABEL: @slice
// CHECK-NEXT: %[[VIEW:.*]] = memref.subview %arg0[8, 16]
// CHECK-NEXT: ins(%[[VIEW]], %arg1 : {{.*}}) outs(%arg2 :
// CHECK-NEXT: return
func.func @slice(%a: tensor<96x96xf16>, %b: !t) -> !t {
  %empty = tensor.empty() : !t
  %x = tensor.extract_slice %a[8, 16] [64, 64] [1, 1] : tensor<96x96xf16> to !t
  %y = tensorcore.gemm ins(%x, %b : !t, !t) outs(%empty : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @memrefs
// CHECK-SAME: %arg2: memref<64x64xf16>) {
// CHECK-NEXT: ins(%arg0, %arg1 : {{.*}}) outs(%arg2 :
func.func @memrefs(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// A result that lies in a memref is saved before that memref is overwritten.
// CHECK-LABEL: func @exchange
// CHECK-SAME: (%[[STATE:[a-z0-9]*]]: memref<8xf32>, %[[NEW:[a-z0-9]*]]: memref<8xf32>{{.*}}, %[[OLD:.*]]: memref<8xf32>)
// CHECK: memref.copy %[[STATE]], %[[OLD]]
// CHECK: memref.copy %[[NEW]], %[[STATE]]
// CHECK-NOT: memref.copy
func.func @exchange(%state: memref<8xf32>, %new: tensor<8xf32>) -> tensor<8xf32> {
  %old = bufferization.to_tensor %state restrict writable : memref<8xf32> to tensor<8xf32>
  bufferization.materialize_in_destination %new in writable %state
    : (tensor<8xf32>, memref<8xf32>) -> ()
  return %old : tensor<8xf32>
}
