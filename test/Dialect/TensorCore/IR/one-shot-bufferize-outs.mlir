// Each op's `outs` is also an input, so it needs a new buffer. The buffer needs
// a copy only if the op reads what `outs` held.
// RUN: tc-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not=memref.copy

!t = tensor<8x8xf16>

// CHECK-LABEL: @beta
// CHECK: memref.copy %arg0, %[[NEW:.*]] :
// CHECK-NEXT: outs(%[[NEW]] : {{.*}}) beta(%arg1)
func.func @beta(%a: !t, %beta: f32) -> !t {
  %y = tensorcore.gemm ins(%a, %a : !t, !t) outs(%a : !t) beta(%beta) -> !t
  return %y : !t
}

// CHECK-LABEL: @zero_beta
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK-NEXT: outs(%[[NEW]] : {{.*}}) alpha(%arg1) beta(
func.func @zero_beta(%a: !t, %alpha: f32) -> !t {
  %zero = arith.constant 0.0 : f32
  %y = tensorcore.gemm ins(%a, %a : !t, !t) outs(%a : !t) alpha(%alpha) beta(%zero) -> !t
  return %y : !t
}

// CHECK-LABEL: @epilogue_reads_outs
// CHECK: memref.copy %arg0, %[[NEW:.*]] :
// CHECK-NEXT: outs(%[[NEW]] : {{.*}}) epilogue {
// CHECK: tensorcore.yield
func.func @epilogue_reads_outs(%a: !t) -> !t {
  %y = tensorcore.gemm ins(%a, %a : !t, !t) outs(%a : !t) epilogue {
  ^bb0(%acc: f32, %old: f16):
    tensorcore.yield %old : f16
  } -> !t
  return %y : !t
}

// CHECK-LABEL: @outs_is_an_extra
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK-NEXT: outs(%[[NEW]] : {{.*}}) extras(%arg1 : memref
func.func @outs_is_an_extra(%a: !t, %c: !t) -> !t {
  %y = tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t)
    extras(%c : !t) maps [affine_map<(m, n) -> (n, m)>] epilogue {
    ^bb0(%acc: f32, %mirrored: f16, %old: f16):
      tensorcore.yield %mirrored : f16
    } -> !t
  return %y : !t
}

// CHECK-LABEL: @grouped
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK-NEXT: tensorcore.grouped_gemm ins(%arg0, %arg1, %arg2 : {{.*}}) outs(%[[NEW]] :
func.func @grouped(%a: !t, %b: tensor<2x8x8xf16>, %g: tensor<2xi32>) -> !t {
  %y = tensorcore.grouped_gemm ins(%a, %b, %g : !t, tensor<2x8x8xf16>, tensor<2xi32>) outs(%a : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @updates_in_place
// CHECK-NEXT: outs(%arg1 : {{.*}}) beta(%arg2)
func.func @updates_in_place(%a: !t, %c: !t, %beta: f32) -> !t {
  %y = tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) beta(%beta) -> !t
  return %y : !t
}
