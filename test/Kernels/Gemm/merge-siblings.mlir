// DEFINE: %{chip} = sm_90a
// DEFINE: %{limit} = 1000000000
// DEFINE: %{merge} = tc-opt %s --tensorcore-set-target=chip=%{chip} \
// DEFINE:   --tensorcore-resolve-precision --tensorcore-merge-siblings=workspace-limit=%{limit}
// RUN: %{merge} | FileCheck %s
// RUN: %{merge} --tensorcore-select-variants --tensorcore-select-instruction --tensorcore-select-tiles \
// RUN:   --tensorcore-select-layouts --tensorcore-to-tile | FileCheck %s --check-prefix=HOST

// Only the kernel that gathers could serve misaligned weights.
// REDEFINE: %{limit} = 0
// RUN: %{merge} | FileCheck %s --check-prefix=APART

// Siblings need TMA.
// REDEFINE: %{limit} = 1000000000
// REDEFINE: %{chip} = sm_80
// RUN: %{merge} | FileCheck %s --check-prefix=APART

// APART: func.func
// APART-NOT: tc_host.merged

!x = memref<4x256xbf16>
!wq = memref<512x256xbf16>
!wk = memref<128x256xbf16>
!q = memref<4x512xbf16>
!k = memref<4x128xbf16>

// CHECK-LABEL: @qkv
// CHECK-NEXT: tc_host.merged
// CHECK-COUNT-3: tensorcore.gemm
// CHECK-NEXT: {{^ *}}}

// HOST-LABEL: func.func @qkv
// HOST: tc_host.launch @kernels::@gemm_4x768x256
// HOST-NOT: tc_host.launch @kernels::@gemm
// HOST: return
func.func @qkv(%x: !x, %wq: !wq, %wk: !wk, %wv: !wk, %q: !q, %k: !k, %v: !k) {
  tensorcore.gemm {transpose_b} ins(%x, %wq : !x, !wq) outs(%q : !q)
  tensorcore.gemm {transpose_b} ins(%x, %wk : !x, !wk) outs(%k : !k)
  tensorcore.gemm {transpose_b} ins(%x, %wv : !x, !wk) outs(%v : !k)
  return
}

// The first result is needed early, so the second GEMM moves up.
// CHECK-LABEL: @hoisted
// CHECK-NEXT: memref.alloc
// CHECK-NEXT: tc_host.merged
// CHECK-COUNT-2: tensorcore.gemm
// CHECK-COUNT-2: memref.copy
func.func @hoisted(%x: !x, %wq: !wq, %wk: !wk, %q: !q, %early: !q, %late: !k) {
  tensorcore.gemm {transpose_b} ins(%x, %wq : !x, !wq) outs(%q : !q)
  memref.copy %q, %early : !q to !q
  %k = memref.alloc() : !k
  tensorcore.gemm {transpose_b} ins(%x, %wk : !x, !wk) outs(%k : !k)
  memref.copy %k, %late : !k to !k
  return
}

// The second weights are ready late, so the first GEMM moves down.
// CHECK-LABEL: @sunk
// CHECK-NEXT: memref.copy
// CHECK-NEXT: tc_host.merged
func.func @sunk(%x: !x, %wq: !wq, %wk: !wk, %new: !wk, %q: !q, %k: !k) {
  tensorcore.gemm {transpose_b} ins(%x, %wq : !x, !wq) outs(%q : !q)
  memref.copy %new, %wk : !wk to !wk
  tensorcore.gemm {transpose_b} ins(%x, %wk : !x, !wk) outs(%k : !k)
  return
}

// CHECK-LABEL: @input_changes
// CHECK-NOT: tc_host.merged
func.func @input_changes(%x: !x, %new: !x, %wq: !wq, %wk: !wk, %q: !q, %k: !k) {
  tensorcore.gemm {transpose_b} ins(%x, %wq : !x, !wq) outs(%q : !q)
  memref.copy %new, %x : !x to !x
  tensorcore.gemm {transpose_b} ins(%x, %wk : !x, !wk) outs(%k : !k)
  return
}

// The second GEMM adds to the result of the first.
// CHECK-LABEL: @dependent
// CHECK-NOT: tc_host.merged
func.func @dependent(%x: !x, %wk: !wk, %wv: !wk, %k: !k, %beta: f32) {
  tensorcore.gemm {transpose_b} ins(%x, %wk : !x, !wk) outs(%k : !k)
  tensorcore.gemm {transpose_b} ins(%x, %wv : !x, !wk) outs(%k : !k) beta(%beta)
  return
}

// CHECK-LABEL: @other_layout
// CHECK-NOT: tc_host.merged
func.func @other_layout(%x: !x, %wq: !wq, %wk: memref<256x128xbf16>, %q: !q, %k: !k) {
  tensorcore.gemm {transpose_b} ins(%x, %wq : !x, !wq) outs(%q : !q)
  tensorcore.gemm ins(%x, %wk : !x, memref<256x128xbf16>) outs(%k : !k)
  return
}

// A pinned schedule is meant for one GEMM.
// CHECK-LABEL: @pinned
// CHECK-NOT: tc_host.merged
func.func @pinned(%x: !x, %wq: !wq, %wk: !wk, %q: !q, %k: !k) {
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<stages = 3>} ins(%x, %wq : !x, !wq) outs(%q : !q)
  tensorcore.gemm {transpose_b} ins(%x, %wk : !x, !wk) outs(%k : !k)
  return
}
