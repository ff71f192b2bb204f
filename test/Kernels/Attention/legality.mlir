// RUN: tc-opt %s --tensorcore-set-target=chip=sm_86 --tensorcore-select-tiles --verify-diagnostics

!x = memref<1x2x512x128xf16>
func.func @pinned(%q: !x, %o: !x) {
  // expected-error @below {{sm_86 has no wgmma for 'f16'}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{bytes of shared memory, and sm_86 has 101376}}
  tensorcore.attention {schedule = #tensorcore.schedule<tile = [128, 256, 128]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{registers, and a thread has 255}}
  tensorcore.attention {schedule = #tensorcore.schedule<tile = [64, 128, 128], warps = [1, 1]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{a multiple of 16 keys}}
  tensorcore.attention {schedule = #tensorcore.schedule<tile = [64, 24, 128]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{its padded head size, 128}}
  tensorcore.attention {schedule = #tensorcore.schedule<tile = [64, 64, 64]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{into 1 stage}}
  tensorcore.attention {schedule = #tensorcore.schedule<stages = 3>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{an attention's schedule has only}}
  tensorcore.attention {schedule = #tensorcore.schedule<cluster = [2, 1]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  return
}
