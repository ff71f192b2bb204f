// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-select-tiles --verify-diagnostics

// A chip without wgmma misses nothing.
// RUN: sed /@below/d %s | tc-opt --tensorcore-set-target=chip=sm_89 --tensorcore-select-tiles --verify-diagnostics

!many = memref<1x2x33x64xf16>
!bytes = memref<1x2x512x64xf8E4M3FN>
func.func @prefill(%q: !many, %k: !bytes, %v: !bytes, %o: !many) {
  // expected-remark @below {{this attention uses mma.sync, which is slower for many queries, as 8-bit keys and values are widened in registers}}
  tensorcore.attention ins(%q, %k, %v : !many, !bytes, !bytes) outs(%o : !many)
  return
}

!few = memref<1x2x32x64xf16>
func.func @decode(%q: !few, %k: !bytes, %v: !bytes, %o: !few) {
  tensorcore.attention ins(%q, %k, %v : !few, !bytes, !bytes) outs(%o : !few)
  return
}

!pages = memref<9x2x12x64xf16>
func.func @odd_pages(%q: !many, %k: !pages, %v: !pages, %o: !many, %lengths: memref<1xi32>, %table: memref<1x4xi32>) {
  // expected-remark @below {{slower for many queries, as TMA needs pages of a multiple of 8 keys}}
  tensorcore.attention ins(%q, %k, %v : !many, !pages, !pages) outs(%o : !many)
    key_lengths(%lengths : memref<1xi32>) page_table(%table : memref<1x4xi32>)
  return
}
