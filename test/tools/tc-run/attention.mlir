// RUN: echo sm_70 sm_75 sm_80 sm_90a | xargs -n1 tc-run %s --entry everything --device sim --check --chip
// RUN: echo sm_80 sm_90a | xargs -n1 tc-run %s --entry decode --device sim --check --chip
// RUN: tc-run %s --entry decode --device sim --check --preset hpc
// RUN: tc-run %docs/examples/attention.mlir --device sim --sm-count 2 --check

// The reference, as plain kernels, is whole too.
// RUN: tc-opt %s --tensorcore-to-linalg | tc-run - --entry everything --device sim --check

!q = tensor<2x4x70x24xf16>
!k = tensor<2x2x150x24xf16>
!v = tensor<2x2x150x40xf16>
!o = tensor<2x4x70x40xf32>
!lse = tensor<2x4x70xf32>
!lengths = tensor<2xi32>
func.func @everything(%q: !q, %k: !k, %v: !v, %bias: tensor<1x4x1x150xf16>, %queries: !lengths,
                      %keys: !lengths, %scale: f32) -> (!o, !lse) {
  %0 = tensor.empty() : !o
  %1 = tensor.empty() : !lse
  %o, %lse = tensorcore.attention causal lower_right window 90 ins(%q, %k, %v : !q, !k, !v)
      outs(%0 : !o) lse(%1 : !lse) scale(%scale) bias(%bias : tensor<1x4x1x150xf16>)
      query_lengths(%queries : !lengths) key_lengths(%keys : !lengths)
      scores {
      ^bb0(%score: f32, %batch: index, %head: index, %query: index, %key: index):
        %capped = math.tanh %score fastmath<afn> : f32
        tensorcore.yield %capped : f32
      } -> !o, !lse
  return %o, %lse : !o, !lse
}

!few = memref<2x8x3x64xbf16, strided<[1536, 64, 512, 1]>>
!cache = memref<2x2x700x64xbf16>
func.func @decode(%q: !few, %k: !cache, %v: !cache, %keys: memref<2xi32>, %o: !few) {
  tensorcore.attention causal lower_right {schedule = #tensorcore.schedule<split_k = 3>}
      ins(%q, %k, %v : !few, !cache, !cache) outs(%o : !few) key_lengths(%keys : memref<2xi32>)
  return
}
