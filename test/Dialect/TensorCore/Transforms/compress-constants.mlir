// RUN: tc-opt %s --tensorcore-compress-constants | FileCheck %s
// RUN: tc-opt %s --tensorcore-set-target=chip=sm_75 --tensorcore-compress-constants | FileCheck %s --check-prefix=TURING

// Turing has no sparse MMA.
// TURING: @compressed
// TURING-NOT: sparse_b

!a = memref<16x8xi8>
!w = memref<2x8xi8>
!c = memref<16x2xi32>

// The values and the sparsity metadata replace the constant.
// CHECK-NOT: @weights :
// CHECK: @weights_values : memref<2x4xi8> = dense<{{\[}}[1, 2, 3, 4], [5, 6, 7, 8]]>
// CHECK-NOT: @weights :
memref.global "private" constant @weights : !w = dense<[[1, 0, 0, 2, 0, 3, 4, 0], [5, 6, 0, 0, 0, 0, 7, 8]]>
memref.global "private" constant @three_of_four : !w = dense<[[1, 0, 0, 2, 0, 3, 4, 0], [5, 6, 0, 0, 0, 9, 7, 8]]>
memref.global "private" constant @zeros : !w = dense<0>

// CHECK-LABEL: @compressed
// CHECK-DAG: %[[VALUES:.*]] = memref.get_global @weights_values
// CHECK-DAG: %[[METADATA:.*]] = memref.get_global @weights_positions
// CHECK: tensorcore.gemm {transpose_b} ins(%arg0, %[[VALUES]] : {{.*}} sparse_b(%[[METADATA]] :
func.func @compressed(%a: !a, %c: !c) {
  %w = memref.get_global @weights : !w
  tensorcore.gemm {transpose_b} ins(%a, %w : !a, !w) outs(%c : !c)
  return
}

// CHECK-LABEL: @never_pruned
// CHECK-NOT: sparse_b
func.func @never_pruned(%a: !a, %c: !c) {
  %w = memref.get_global @three_of_four : !w
  tensorcore.gemm {transpose_b} ins(%a, %w : !a, !w) outs(%c : !c)
  return
}

// A pinned schedule is meant for the dense GEMM.
// CHECK-LABEL: @pinned
// CHECK-NOT: sparse_b
func.func @pinned(%a: !a, %c: !c) {
  %w = memref.get_global @zeros : !w
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<stages = 3>} ins(%a, %w : !a, !w) outs(%c : !c)
  return
}
