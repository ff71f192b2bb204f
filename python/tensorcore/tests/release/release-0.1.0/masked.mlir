!x = tensor<64x16xf16>
!s = tensor<64x64xf16>
func.func @masked(%q: !x, %k: !x, %v: !x, %mask: !s) -> !x {
  %room = tensor.empty() : !s
  %0 = tensorcore.gemm {transpose_b} ins(%q, %k : !x, !x) outs(%room : !s) -> !s
  %1 = arith.addf %0, %mask : !s
  %2 = linalg.softmax dimension(1) ins(%1 : !s) outs(%room : !s) -> !s
  %empty = tensor.empty() : !x
  %3 = tensorcore.gemm ins(%2, %v : !s, !x) outs(%empty : !x) -> !x
  return %3 : !x
}
