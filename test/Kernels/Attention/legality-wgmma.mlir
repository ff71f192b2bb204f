// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-select-tiles --verify-diagnostics

!x = memref<1x2x512x128xf16>
!bytes = memref<1x2x512x128xf8E4M3FN>
!pages = memref<9x2x12x128xf16>
func.func @caches(%q: !x, %o: !x, %bytes: !bytes, %pages: !pages, %lengths: memref<1xi32>, %table: memref<1x4xi32>) {
  // expected-error @below {{wgmma cannot take it, as 8-bit keys and values are widened in registers}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma>}
    ins(%q, %bytes, %bytes : !x, !bytes, !bytes) outs(%o : !x)
  // expected-error @below {{wgmma cannot take it, as TMA needs pages of a multiple of 8 keys}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma>}
    ins(%q, %pages, %pages : !x, !pages, !pages) outs(%o : !x) key_lengths(%lengths : memref<1xi32>) page_table(%table : memref<1x4xi32>)
  return
}

!few = memref<1x8x3x128xf16>
!by_head = memref<1x2x512x512xi1>
func.func @clusters(%q: !x, %o: !x, %few: !few, %few_out: !few, %lengths: memref<1xi32>, %by_head: !by_head) {
  // expected-error @below {{has a cluster, of [2, 1]}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, cluster = [4, 1]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{without lengths, splits or packed heads}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, cluster = [2, 1]>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x) key_lengths(%lengths : memref<1xi32>)
  // expected-error @below {{without lengths, splits or packed heads}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, cluster = [2, 1], split_k = 2>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  // expected-error @below {{without lengths, splits or packed heads}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, cluster = [2, 1]>}
    ins(%few, %q, %q : !few, !x, !x) outs(%few_out : !few)
  // expected-error @below {{whose blocks skip the same tiles}}
  tensorcore.attention {schedule = #tensorcore.schedule<instruction = wgmma, cluster = [2, 1], classify = true>}
    ins(%q, %q, %q : !x, !x, !x) outs(%o : !x) bias(%by_head : !by_head)
  return
}
