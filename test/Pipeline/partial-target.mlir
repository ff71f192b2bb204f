// RUN: tc-opt %s --tensorcore-partial-pipeline | FileCheck %s
// RUN: not tc-opt %s --tensorcore-partial-pipeline=chip=sm_90a 2>&1 | FileCheck %s --check-prefix=OTHER

// CHECK: module @tensorcore {{.*}}#tensorcore.target<chip = "sm_80", sm_count = 4>
// OTHER: error: the module is written for sm_80, but is being compiled for sm_90a
!x = memref<64x64xf16>
module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80", sm_count = 4>} {
  func.func @f(%a: !x, %c: !x) {
    tensorcore.gemm ins(%a, %a : !x, !x) outs(%c : !x)
    return
  }
}
