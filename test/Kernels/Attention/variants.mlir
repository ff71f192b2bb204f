// DEFINE: %{variants} = tc-opt --mlir-print-local-scope --tensorcore-select-variants
// RUN: %{variants} %s -o %t
// RUN: FileCheck %s < %t
// RUN: %{variants} %t | diff %t -
// RUN: %{variants}=batch-invariant %s | FileCheck %s --check-prefix=INVARIANT \
// RUN:   --implicit-check-not=scf.if --implicit-check-not=bounds --implicit-check-not=tensorcore.attention

!q = memref<1x32x?x128xbf16>
!kv = memref<1x32x4096x128xbf16>
// Decoding and prefill want different tiles, so the host chooses by the number of queries.
// CHECK-LABEL: @dynamic
// CHECK: %[[FEW:.*]] = arith.cmpi ule, %{{.*}}, %c[[#LAST:]]_i64
// CHECK-NEXT: scf.if %[[FEW]]
// CHECK: tensorcore.attention {bounds = #tensorcore.bounds<m = [0, {{[0-9]+}}]>}
// CHECK: tensorcore.attention {bounds = #tensorcore.bounds<m = [[[#LAST+1]], {{[0-9]+}}]>}

// A row's bits depend on its tile, so batch invariance allows only one kernel.
// INVARIANT-LABEL: @dynamic
// INVARIANT-NEXT: tensorcore.attention
func.func @dynamic(%q: !q, %k: !kv, %o: !q) {
  tensorcore.attention ins(%q, %k, %k : !q, !kv, !kv) outs(%o : !q)
  return
}

// Written bounds are not divided again.
// CHECK-LABEL: @written
// CHECK-NEXT: tensorcore.attention {bounds = #tensorcore.bounds<m = [1, 8192]>}
// CHECK-NEXT: return
// INVARIANT-LABEL: @written
// INVARIANT-NEXT: tensorcore.attention {bounds = #tensorcore.bounds<
func.func @written(%q: !q, %k: !kv, %o: !q) {
  tensorcore.attention {bounds = #tensorcore.bounds<m = [1, 8192]>} ins(%q, %k, %k : !q, !kv, !kv) outs(%o : !q)
  return
}

// Few queries get a variant of their own, as it can pack the heads that share keys.
// CHECK-LABEL: @grouped
// CHECK: arith.cmpi ule, %{{.*}}, %c32_i64
// CHECK: tensorcore.attention {bounds = #tensorcore.bounds<m = [33, {{[0-9]+}}]>}
// INVARIANT-LABEL: @grouped
// INVARIANT-NEXT: tensorcore.attention
func.func @grouped(%q: !q, %k: memref<1x8x4096x128xbf16>, %o: !q) {
  tensorcore.attention ins(%q, %k, %k : !q, memref<1x8x4096x128xbf16>, memref<1x8x4096x128xbf16>) outs(%o : !q)
  return
}
