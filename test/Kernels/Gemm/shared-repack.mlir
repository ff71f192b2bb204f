// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-resolve-precision \
// RUN:   --tensorcore-select-tiles --tensorcore-select-layouts --tensorcore-to-tile | FileCheck %s

!dy = memref<64x77xf16>
!w = memref<77x32xf16>
!x = memref<64x32xf16>

// CHECK-LABEL: func.func @gradients
// CHECK: linalg.copy {topic = "repack"} ins(%arg0
// CHECK-NOT: linalg.copy {topic = "repack"} ins(%arg0
// CHECK: return
func.func @gradients(%dy: !dy, %w: !w, %x: !x, %dx: !x, %dw: !w) {
  tensorcore.gemm ins(%dy, %w : !dy, !w) outs(%dx : !x)
  tensorcore.gemm {transpose_a} ins(%dy, %x : !dy, !x) outs(%dw : !w)
  return
}

// CHECK-LABEL: func.func @changed_between
// CHECK-COUNT-2: linalg.copy {topic = "repack"} ins(%arg0
func.func @changed_between(%dy: !dy, %new: !dy, %w: !w, %x: !x, %dx: !x, %dw: !w) {
  tensorcore.gemm ins(%dy, %w : !dy, !w) outs(%dx : !x)
  memref.copy %new, %dy : !dy to !dy
  tensorcore.gemm {transpose_a} ins(%dy, %x : !dy, !x) outs(%dw : !w)
  return
}
