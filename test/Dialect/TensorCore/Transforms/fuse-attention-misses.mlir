// RUN: tc-opt %s --tensorcore-decompose --tensorcore-fuse --verify-diagnostics -o %t
// RUN: not grep tensorcore.attention %t

!h = tensor<16x16xf16>
!f = tensor<16x16xf32>

func.func @in_f32(%q: !f) -> !f {
  %0 = tensorcore.gemm ins(%q, %q : !f, !f) outs(%q : !f) -> !f
  %1 = linalg.softmax dimension(1) ins(%0 : !f) outs(%q : !f) -> !f
  // expected-remark @below {{its queries, keys and values are not all f16 or all bf16}}
  %2 = tensorcore.gemm ins(%1, %q : !f, !f) outs(%q : !f) -> !f
  return %2 : !f
}

func.func @never_rounded(%q: !h, %room: !f) -> !f {
  %wide = arith.extf %q : !h to !f
  %0 = tensorcore.gemm ins(%wide, %wide : !f, !f) outs(%room : !f) -> !f
  %1 = linalg.softmax dimension(1) ins(%0 : !f) outs(%room : !f) -> !f
  // expected-remark @below {{its result is more precise than its probabilities would be}}
  %2 = tensorcore.gemm ins(%1, %wide : !f, !f) outs(%room : !f) -> !f
  return %2 : !f
}

func.func @dropout(%q: !h, %kept: !h) -> !h {
  %0 = tensorcore.gemm ins(%q, %q : !h, !h) outs(%q : !h) -> !h
  %1 = linalg.softmax dimension(1) ins(%0 : !h) outs(%q : !h) -> !h
  %2 = arith.mulf %1, %kept : !h
  // expected-remark @below {{the probabilities are changed after the softmax}}
  %3 = tensorcore.gemm ins(%2, %q : !h, !h) outs(%q : !h) -> !h
  return %3 : !h
}

func.func @unshifted(%q: !h) -> !h {
  %zeros = arith.constant dense<0.0> : tensor<16xf16>
  %0 = tensorcore.gemm ins(%q, %q : !h, !h) outs(%q : !h) -> !h
  %1 = math.exp %0 : !h
  %2 = linalg.reduce {arith.addf} ins(%1 : !h) outs(%zeros : tensor<16xf16>) dimensions = [1]
  %3 = linalg.broadcast ins(%2 : tensor<16xf16>) outs(%q : !h) dimensions = [1]
  %4 = arith.divf %1, %3 : !h
  // expected-remark @below {{its softmax does not subtract the max of each row}}
  %5 = tensorcore.gemm ins(%4, %q : !h, !h) outs(%q : !h) -> !h
  return %5 : !h
}

func.func @symmetric_scores(%q: !h) -> !h {
  %0 = tensorcore.gemm ins(%q, %q : !h, !h) outs(%q : !h) -> !h
  %1 = linalg.transpose ins(%0 : !h) outs(%q : !h) permutation = [1, 0]
  %2 = arith.addf %0, %1 : !h
  %3 = linalg.softmax dimension(1) ins(%2 : !h) outs(%q : !h) -> !h
  // expected-remark @below {{the scores are sliced, reduced or regrouped before the softmax}}
  %4 = tensorcore.gemm ins(%3, %q : !h, !h) outs(%q : !h) -> !h
  return %4 : !h
}

!narrow = tensor<16x4xf16>
func.func @small_heads(%q: !narrow, %room: !h) -> !narrow {
  %0 = tensorcore.gemm {transpose_b} ins(%q, %q : !narrow, !narrow) outs(%room : !h) -> !h
  %1 = linalg.softmax dimension(1) ins(%0 : !h) outs(%room : !h) -> !h
  // expected-remark @below {{its head sizes are not static multiples of 8, up to 256}}
  %2 = tensorcore.gemm ins(%1, %q : !h, !narrow) outs(%q : !narrow) -> !narrow
  return %2 : !narrow
}

// An activation is nothing like a softmax, and gets no remark.
func.func @activation(%q: !h) -> !h {
  %0 = tensorcore.gemm ins(%q, %q : !h, !h) outs(%q : !h) -> !h
  %1 = math.exp %0 : !h
  %2 = arith.divf %1, %0 : !h
  %3 = tensorcore.gemm ins(%2, %q : !h, !h) outs(%q : !h) -> !h
  return %3 : !h
}
