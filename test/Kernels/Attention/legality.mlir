// RUN: tc-opt %s --tensorcore-set-target=chip=sm_86 --tensorcore-select-tiles --verify-diagnostics

!x = memref<1x2x512x128xf16>
func.func @pinned(%q: !x, %v: !x, %o: !x) {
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
  // expected-error @below {{only keys that are also the values have more than 1 stage}}
  tensorcore.attention {schedule = #tensorcore.schedule<stages = 3>}
    ins(%q, %q, %v : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{or into up to 4 by cp.async}}
  tensorcore.attention {schedule = #tensorcore.schedule<stages = 5>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{into 1 stage synchronously}}
  tensorcore.attention {schedule = #tensorcore.schedule<stages = 2, load = plain>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{only wgmma has a cluster}}
  tensorcore.attention {schedule = #tensorcore.schedule<cluster = [2, 1]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{an attention's schedule has only}}
  tensorcore.attention {schedule = #tensorcore.schedule<repack = b>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  return
}

!wide = memref<1x2x512x512xf16>
!bytes = memref<1x2x512x128xf8E4M3FN>
func.func @columns_of_warps(%q: !x, %k: !bytes, %o: !x, %v: !wide, %wide: !wide) {
  // expected-error @below {{each column of warps takes up to 256 of the values' 512 channels}}
  tensorcore.attention {schedule = #tensorcore.schedule<warps = [4, 1]>}
    ins(%q, %q, %v : !x, !x, !wide) outs(%wide : !wide)
  // expected-error @below {{several columns take a multiple of 64 each}}
  tensorcore.attention {schedule = #tensorcore.schedule<warps = [1, 4]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{each column of warps takes whole panels of the values}}
  tensorcore.attention {schedule = #tensorcore.schedule<warps = [1, 2]>}
    ins(%q, %k, %k : !x, !bytes, !bytes) outs(%o : !x)
  return
}

!offsets = memref<2xi32>
!by_head = memref<1x2x512x512xi1>
!by_key = memref<1x1x1x512xi1>
func.func @division(%q: !x, %o: !x, %offsets: !offsets, %by_head: !by_head, %by_key: !by_key) {
  // expected-error @below {{packed queries are split by stream_k, and not by split_k}}
  tensorcore.attention {schedule = #tensorcore.schedule<split_k = 2>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x) query_offsets(%offsets : !offsets)
  // expected-error @below {{stream_k has too many blocks for one plan}}
  tensorcore.attention {schedule = #tensorcore.schedule<stream_k = 1025>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{classify needs a mask}}
  tensorcore.attention {schedule = #tensorcore.schedule<classify = true>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{and sequences that are not packed}}
  tensorcore.attention {schedule = #tensorcore.schedule<classify = true>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x) bias(%by_key : !by_key) query_offsets(%offsets : !offsets)
  // expected-error @below {{stream_k needs the same visible tiles in every head}}
  tensorcore.attention {schedule = #tensorcore.schedule<stream_k = 8, classify = true>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x) bias(%by_head : !by_head)
  return
}
