// RUN: tc-opt %s --tensorcore-lower-rings --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

!a = !tc_tile.buffer<64x64xf16, swizzle 128>
!b = !tc_tile.buffer<16x64xf16, swizzle 128>
!pipeline = !tc_tile.pipeline<3, !a, !b>

// CHECK-LABEL: @one_block
// CHECK-DAG: %[[ZERO:.*]] = arith.constant 0 : i32
// CHECK-DAG: %[[ONE:.*]] = arith.constant 1 : i32
// CHECK-DAG: %[[TWO:.*]] = arith.constant 2 : i32
func.func @one_block(%map: !tc_tile.tensor_map<!a>) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 9, cluster = 1, dependent_launch = false>} {
  // CHECK: %[[FULL:.*]] = tc_tile.barriers arrivals 1 :
  // CHECK: %[[EMPTY:.*]] = tc_tile.barriers arrivals 8 :
  %pipeline = tc_tile.pipeline : !pipeline
  // Position 5 is stage 2, in its second phase.
  %at = arith.constant 5 : i32
  tc_tile.warp_specialize warps [8, 1] groups [1, 1] {
  ^bb0(%group: i32):
    // CHECK: tc_tile.barrier_wait %[[FULL]][%[[TWO]]] parity %[[ONE]]
    %stage:2 = tc_tile.wait %pipeline[%at] : !pipeline
    // CHECK: tc_tile.barrier_arrive %[[EMPTY]][%[[TWO]]] :
    tc_tile.release %pipeline[%at] : !pipeline
  }, {
  ^bb0(%group: i32):
    // CHECK: tc_tile.barrier_wait %[[EMPTY]][%[[TWO]]] parity %[[ZERO]]
    %stage:2 = tc_tile.acquire %pipeline[%at] : !pipeline
    // CHECK: tc_tile.load {{.*}} signal(%[[FULL]][%[[TWO]]]
    tc_tile.load %map[%at, %at] into %stage#0 : !tc_tile.tensor_map<!a>, !a
    // CHECK: tc_tile.barrier_expect %[[FULL]][%[[TWO]]] bytes 10240
    tc_tile.commit %pipeline[%at] : !pipeline
  }
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!share = !tc_tile.tensor_map<!tc_tile.buffer<16x64xf16, swizzle 128>>
!pipeline = !tc_tile.pipeline<3, !tile>

// One group of six warps releases a stage, in each of four CTAs.
// CHECK-LABEL: @groups_in_a_cluster
// CHECK: tc_tile.barriers arrivals 1 :
// CHECK: %[[EMPTY:.*]] = tc_tile.barriers arrivals 24 :
// CHECK: tc_tile.barrier_arrive %[[EMPTY]][%{{.*}}] cluster
func.func @groups_in_a_cluster(%map: !share, %at: i32) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 13, cluster = 4, dependent_launch = false>} {
  %pipeline = tc_tile.pipeline : !pipeline
  tc_tile.warp_specialize warps [12, 1] groups [2, 1] {
  ^bb0(%group: i32):
    tc_tile.release %pipeline[%at] : !pipeline
  }, {
  ^bb0(%group: i32):
    %stage = tc_tile.acquire %pipeline[%at] : !pipeline
    tc_tile.load %map[%at, %at] into %stage {multicast = 4 : i32} : !share, !tile
    tc_tile.commit %pipeline[%at] : !pipeline
  }
  return
}

// Without a multicast, no other CTA writes the stage, so it is released only in its own.
// CHECK-LABEL: @private_in_a_cluster
// CHECK: tc_tile.barriers arrivals 1 :
// CHECK: %[[EMPTY:.*]] = tc_tile.barriers arrivals 6 :
// CHECK: tc_tile.barrier_arrive %[[EMPTY]][%{{[0-9]+}}] :
func.func @private_in_a_cluster(%map: !tc_tile.tensor_map<!tile>, %at: i32) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 13, cluster = 4, dependent_launch = false>} {
  %pipeline = tc_tile.pipeline : !pipeline
  tc_tile.warp_specialize warps [12, 1] groups [2, 1] {
  ^bb0(%group: i32):
    tc_tile.release %pipeline[%at] : !pipeline
  }, {
  ^bb0(%group: i32):
    %stage = tc_tile.acquire %pipeline[%at] : !pipeline
    tc_tile.load %map[%at, %at] into %stage : !tc_tile.tensor_map<!tile>, !tile
    tc_tile.commit %pipeline[%at] : !pipeline
  }
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @leak() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{is never released}}
  %pipeline = tc_tile.pipeline : !tc_tile.pipeline<3, !tile>
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @host() {
  // expected-error @below {{must stand at the top level of a kernel}}
  %pipeline = tc_tile.pipeline : !tc_tile.pipeline<3, !tile>
  return
}
