// RUN: tc-opt %s --canonicalize | FileCheck %s
// RUN: tc-run %s --entry gemm --device sim --check
// RUN: tc-run %s --entry attention --device sim --check

!rows = tensor<?x16xf16>
// CHECK-LABEL: @gemm
// CHECK: %[[C:.*]] = tensorcore.gemm ins(%arg0, %arg1 : tensor<8x16xf16>, {{.*}} -> tensor<8x16xf16>
// CHECK: tensor.cast %[[C]] : tensor<8x16xf16> to tensor<?x16xf16>
func.func @gemm(%a: tensor<8x16xf16>, %b: tensor<16x16xf16>) -> !rows {
  %rows = tensor.cast %a : tensor<8x16xf16> to !rows
  %c = tensorcore.gemm ins(%rows, %b : !rows, tensor<16x16xf16>) outs(%rows : !rows) -> !rows
  return %c : !rows
}

!fixed = tensor<1x2x8x16xf16>
!open = tensor<1x2x?x16xf16>
// CHECK-LABEL: @attention
// CHECK-NOT: tensor.cast
func.func @attention(%q: !fixed) -> !fixed {
  %k = tensor.cast %q : !fixed to !open
  %o = tensorcore.attention ins(%q, %k, %k : !fixed, !open, !open) outs(%q : !fixed) -> !fixed
  return %o : !fixed
}
