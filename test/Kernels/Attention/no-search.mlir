// Lowering never searches: it neither completes a schedule nor repairs one.
// RUN: tc-opt %s --split-input-file --tensorcore-to-tile --verify-diagnostics

!x = memref<1x2x256x128xf16>
func.func @no_schedule(%q: !x, %o: !x) {
  // expected-error @below {{the schedule is not complete; run tensorcore-select-tiles first}}
  tensorcore.attention ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  return
}

// -----

// The search would find a number of stages for this schedule.
!x = memref<1x2x256x128xf16>
func.func @no_stages(%q: !x, %o: !x) {
  // expected-error @below {{the schedule is not complete; run tensorcore-select-tiles first}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 128, 128], warps = [8, 1],
      roles = cooperative, split_k = 1, load = tma, repack = none>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  return
}

// -----

!x = memref<1x2x256x128xf16>
func.func @too_many_stages(%q: !x, %v: !x, %o: !x) {
  // expected-error @below {{bytes of shared memory, and sm_90a has 232448}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 128, 128], warps = [8, 1],
      roles = cooperative, stages = 4, split_k = 1, load = tma, repack = none>}
    ins(%q, %q, %v : !x, !x, !x) outs(%o : !x)
  return
}

// -----

!x = memref<1x2x256x128xf16>
func.func @too_few_warps(%q: !x, %o: !x) {
  // expected-error @below {{wgmma takes 64, 128 or 192 queries, with a warp for each 16}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 128, 128], warps = [4, 1],
      roles = cooperative, stages = 2, split_k = 1, load = tma, repack = none>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  return
}
