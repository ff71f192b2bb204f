// RUN: tc-opt %s --tensorcore-set-target=chip=sm_86 --tensorcore-select-tiles=batch-invariant --verify-diagnostics

!x = memref<?x2x?x64xf16>
func.func @splits(%q: !x, %o: !x) {
  // expected-error @below {{a split of dynamic sizes is not batch-invariant}}
  tensorcore.attention {schedule = #tensorcore.schedule<split_k = 2>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{stream_k is not batch-invariant}}
  tensorcore.attention {schedule = #tensorcore.schedule<stream_k = 8>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  return
}
