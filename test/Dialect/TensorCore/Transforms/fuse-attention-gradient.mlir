// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-raise --tensorcore-fuse 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t
// RUN: tc-run %s --entry step --chip sm_90a --device sim --check --shape 0:2x24x16 --shape 1:2x40x16 --shape 2:2x40x16 --shape 3:2x24x16

!rows = tensor<?x?x16xf16>
!scores = tensor<?x?x?xf16>
!sums = tensor<?x?xf16>
#all = affine_map<(b, q, k) -> (b, q, k)>
#row = affine_map<(b, q, k) -> (b, q)>

// CHECK-LABEL: func @step
// CHECK-NOT: tensorcore.gemm
// CHECK: %[[FORWARD:.*]]:2 = tensorcore.attention {plain_softmax}
// CHECK: tensorcore.attention_grad {{.*}} forward(%[[FORWARD]]#0, %[[FORWARD]]#1
// CHECK-NOT: tensorcore.gemm
// CHECK: return
// REMARK: into an attention's gradient
func.func @step(%q: !rows, %k: !rows, %v: !rows, %do: !rows) -> (!rows, !rows, !rows, !rows) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f16
  %batch = tensor.dim %q, %c0 : !rows
  %queries = tensor.dim %q, %c1 : !rows
  %keys = tensor.dim %k, %c1 : !rows
  %square = tensor.empty(%batch, %queries, %keys) : !scores
  %ofQueries = tensor.empty(%batch, %queries) : !rows
  %ofKeys = tensor.empty(%batch, %keys) : !rows
  %s = tensorcore.gemm {transpose_b} ins(%q, %k : !rows, !rows) outs(%square : !scores) -> !scores
  %p = linalg.softmax dimension(2) ins(%s : !scores) outs(%square : !scores) -> !scores
  %o = tensorcore.gemm ins(%p, %v : !scores, !rows) outs(%ofQueries : !rows) -> !rows

  %dp = tensorcore.gemm {transpose_b} ins(%do, %v : !rows, !rows) outs(%square : !scores) -> !scores
  %both = linalg.mul ins(%p, %dp : !scores, !scores) outs(%square : !scores) -> !scores
  %empty = tensor.empty(%batch, %queries) : !sums
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !sums) -> !sums
  %sum = linalg.reduce { arith.addf } ins(%both : !scores) outs(%zeros : !sums) dimensions = [2]
  %ds = linalg.generic {indexing_maps = [#all, #all, #row, #all],
                        iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%both, %p, %sum : !scores, !scores, !sums) outs(%square : !scores) {
  ^bb0(%own: f16, %weight: f16, %total: f16, %old: f16):
    %share = arith.mulf %weight, %total : f16
    %rest = arith.subf %own, %share : f16
    linalg.yield %rest : f16
  } -> !scores
  %dq = tensorcore.gemm ins(%ds, %k : !scores, !rows) outs(%ofQueries : !rows) -> !rows
  %dk = tensorcore.gemm {transpose_a} ins(%ds, %q : !scores, !rows) outs(%ofKeys : !rows) -> !rows
  %dv = tensorcore.gemm {transpose_a} ins(%p, %do : !scores, !rows) outs(%ofKeys : !rows) -> !rows
  return %o, %dq, %dk, %dv : !rows, !rows, !rows, !rows
}
