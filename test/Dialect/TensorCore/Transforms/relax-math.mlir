// RUN: tc-opt %s --tensorcore-decompose --tensorcore-relax-math | FileCheck %s --implicit-check-not=afn
// RUN: tc-compile %s --entry rounded | FileCheck %s --check-prefix=DEFAULT
// RUN: tc-compile %s --entry rounded --preset hpc | FileCheck %s --check-prefix=HPC --implicit-check-not=approx

// DEFAULT: ex2.approx
// HPC: div.rn.f32

!h = tensor<64xf16>
!f = tensor<64xf32>

// CHECK-LABEL: @rounded
// CHECK: math.exp {{.*}} fastmath<afn>
// CHECK: arith.divf {{.*}} fastmath<afn>
func.func @rounded(%x: !f) -> !h {
  %0 = math.exp %x : !f
  %1 = arith.divf %x, %0 : !f
  %2 = arith.truncf %1 : !f to !h
  return %2 : !h
}

// CHECK-LABEL: @also_kept_in_f32
func.func @also_kept_in_f32(%x: !f) -> (!h, !f) {
  %0 = math.exp %x : !f
  %1 = arith.truncf %0 : !f to !h
  return %1, %0 : !h, !f
}

// CHECK-LABEL: @discontinuous
func.func @discontinuous(%x: !f) -> !h {
  %0 = math.exp2 %x : !f
  %1 = math.floor %0 : !f
  %2 = arith.truncf %1 : !f to !h
  return %2 : !h
}

// CHECK-LABEL: @difference_may_cancel
func.func @difference_may_cancel(%x: !f) -> !h {
  %0 = math.tanh %x : !f
  %1 = arith.subf %x, %0 : !f
  %2 = arith.truncf %1 : !f to !h
  return %2 : !h
}

// CHECK-LABEL: @sum_may_cancel
func.func @sum_may_cancel(%x: !f) -> !h {
  %0 = math.exp %x : !f
  %1 = arith.addf %0, %x : !f
  %2 = arith.truncf %1 : !f to !h
  return %2 : !h
}

// CHECK-LABEL: @sum_of_magnitudes
// CHECK: math.exp {{.*}} fastmath<afn>
// CHECK: arith.divf {{.*}} fastmath<afn>
func.func @sum_of_magnitudes(%x: !f) -> !h {
  %one = arith.constant dense<1.0> : !f
  %0 = math.exp %x : !f
  %1 = arith.addf %0, %one : !f
  %2 = arith.divf %x, %1 : !f
  %3 = arith.truncf %2 : !f to !h
  return %3 : !h
}

// CHECK-LABEL: @softmax
// CHECK: math.exp {{.*}} fastmath<afn>
// CHECK: arith.divf {{.*}} fastmath<afn>
func.func @softmax(%x: !f) -> !h {
  %0 = linalg.softmax dimension(0) ins(%x : !f) outs(%x : !f) -> !f
  %1 = arith.truncf %0 : !f to !h
  return %1 : !h
}

// The quotient's error would grow in the canceling sum.
// CHECK-LABEL: @gelu
// CHECK: math.erf {{.*}} fastmath<afn>
func.func @gelu(%x: !f, %room: !h) -> !h {
  %one = arith.constant 1.0 : f32
  %root = arith.constant 1.41421356 : f32
  %0 = linalg.map ins(%x : !f) outs(%room : !h) (%a: f32, %old: f16) {
    %1 = arith.divf %a, %root : f32
    %2 = math.erf %1 : f32
    %3 = arith.addf %2, %one : f32
    %4 = arith.mulf %a, %3 : f32
    %5 = arith.truncf %4 : f32 to f16
    linalg.yield %5 : f16
  }
  return %0 : !h
}

// CHECK-LABEL: @power_magnifies
// CHECK: math.exp {{.*}} fastmath<afn>
func.func @power_magnifies(%x: !f) -> !h {
  %0 = math.exp2 %x : !f
  %1 = math.exp %0 : !f
  %2 = arith.truncf %1 : !f to !h
  return %2 : !h
}

// CHECK-LABEL: @squares_magnify
func.func @squares_magnify(%x: !f) -> !h {
  %0 = math.tanh %x : !f
  %1 = arith.mulf %0, %0 : !f
  %2 = arith.mulf %1, %1 : !f
  %3 = arith.mulf %2, %2 : !f
  %4 = arith.mulf %3, %3 : !f
  %5 = arith.truncf %4 : !f to !h
  return %5 : !h
}

// CHECK-LABEL: @quotient_may_cancel
func.func @quotient_may_cancel(%x: !f, %y: !f) -> !h {
  %0 = arith.divf %x, %y : !f
  %1 = arith.subf %0, %x : !f
  %2 = arith.truncf %1 : !f to !h
  return %2 : !h
}
