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

// CHECK-LABEL: @quotient_may_cancel
func.func @quotient_may_cancel(%x: !f, %y: !f) -> !h {
  %0 = arith.divf %x, %y : !f
  %1 = arith.subf %0, %x : !f
  %2 = arith.truncf %1 : !f to !h
  return %2 : !h
}
