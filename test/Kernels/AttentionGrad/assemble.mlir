// REQUIRES: ptxas

// These causal kernels assemble for sm_90a, with no register spill and no serialized wgmma.
// RUN: echo heads_of_64 heads_of_128 heads_of_256 \
// RUN:   | xargs -n1 tc-compile %s --emit cubin -o %t --chip sm_90a --entry 2>&1 | count 0

!lse = tensor<4x16x2048xf32>

!x64 = tensor<4x16x2048x64xbf16>
func.func @heads_of_64(%q: !x64, %k: !x64, %v: !x64, %o: !x64, %lse: !lse, %do: !x64) -> (!x64, !x64, !x64) {
  %dq, %dk, %dv = tensorcore.attention_grad causal upper_left ins(%q, %k, %v : !x64, !x64, !x64)
    forward(%o, %lse : !x64, !lse) output_grad(%do : !x64) outs(%q, %k, %v : !x64, !x64, !x64) -> !x64, !x64, !x64
  return %dq, %dk, %dv : !x64, !x64, !x64
}

!x128 = tensor<4x16x2048x128xbf16>
func.func @heads_of_128(%q: !x128, %k: !x128, %v: !x128, %o: !x128, %lse: !lse, %do: !x128) -> (!x128, !x128, !x128) {
  %dq, %dk, %dv = tensorcore.attention_grad causal upper_left ins(%q, %k, %v : !x128, !x128, !x128)
    forward(%o, %lse : !x128, !lse) output_grad(%do : !x128) outs(%q, %k, %v : !x128, !x128, !x128) -> !x128, !x128, !x128
  return %dq, %dk, %dv : !x128, !x128, !x128
}

!x256 = tensor<4x16x2048x256xbf16>
func.func @heads_of_256(%q: !x256, %k: !x256, %v: !x256, %o: !x256, %lse: !lse, %do: !x256) -> (!x256, !x256, !x256) {
  %dq, %dk, %dv = tensorcore.attention_grad causal upper_left ins(%q, %k, %v : !x256, !x256, !x256)
    forward(%o, %lse : !x256, !lse) output_grad(%do : !x256) outs(%q, %k, %v : !x256, !x256, !x256) -> !x256, !x256, !x256
  return %dq, %dk, %dv : !x256, !x256, !x256
}
