// Causal attention in which four heads of queries share each head of keys.
!q = tensor<1x8x256x128xbf16>
!kv = tensor<1x2x256x128xbf16>

func.func @attend(%q: !q, %k: !kv, %v: !kv) -> !q {
  %empty = tensor.empty() : !q
  %o = tensorcore.attention causal upper_left ins(%q, %k, %v : !q, !kv, !kv) outs(%empty : !q) -> !q
  return %o : !q
}
