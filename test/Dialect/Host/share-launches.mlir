// RUN: tc-opt %s --tensorcore-to-tile --tensorcore-share-launches --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=tc_host.launch

#classify = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, classify = true, load = async, repack = none>
!x = memref<1x2x64x16xf16>
!mask = memref<1x1x64x64xi1>

// CHECK-LABEL: func.func @one_mask
// CHECK: tc_host.launch @kernels::@attention_mask
// CHECK: tc_host.launch @kernels::@attention_tiles {{.*}} outs(%[[LISTS:[^ ]*]] :
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} ins(%[[LISTS]], %arg0,
// CHECK-NOT: memref.alloc
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} ins(%[[LISTS]], %arg1,
func.func @one_mask(%x: !x, %y: !x, %z: !x, %mask: !mask) {
  tensorcore.attention {schedule = #classify} ins(%x, %x, %x : !x, !x, !x) outs(%y : !x) bias(%mask : !mask)
  tensorcore.attention {schedule = #classify} ins(%y, %y, %y : !x, !x, !x) outs(%z : !x) bias(%mask : !mask)
  return
}

// CHECK-LABEL: func.func @two_masks
// CHECK: tc_host.launch @kernels::@attention_mask {{.*}} ins(%arg3 :
// CHECK: tc_host.launch @kernels::@attention_tiles
// CHECK: tc_host.launch @kernels::@attention_2x16
// CHECK: tc_host.launch @kernels::@attention_mask {{.*}} ins(%arg4 : {{.*}} outs(%[[BLOCKS:[^ ]*]] :
// CHECK: tc_host.launch @kernels::@attention_tiles {{.*}} ins(%[[BLOCKS]] : {{.*}} outs(%[[LISTS:[^ ]*]] :
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} ins(%[[LISTS]],
func.func @two_masks(%x: !x, %y: !x, %z: !x, %mask: !mask, %other: !mask) {
  tensorcore.attention {schedule = #classify} ins(%x, %x, %x : !x, !x, !x) outs(%y : !x) bias(%mask : !mask)
  tensorcore.attention {schedule = #classify} ins(%y, %y, %y : !x, !x, !x) outs(%z : !x) bias(%other : !mask)
  return
}

// CHECK-LABEL: func.func @written_between
// CHECK: tc_host.launch @kernels::@attention_mask {{.*}} ins(%arg3 :
// CHECK: tc_host.launch @kernels::@attention_tiles
// CHECK: tc_host.launch @kernels::@attention_2x16
// CHECK: linalg.copy
// CHECK: tc_host.launch @kernels::@attention_mask {{.*}} ins(%arg3 : {{.*}} outs(%[[BLOCKS:[^ ]*]] :
// CHECK: tc_host.launch @kernels::@attention_tiles {{.*}} ins(%[[BLOCKS]] : {{.*}} outs(%[[LISTS:[^ ]*]] :
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} ins(%[[LISTS]],
func.func @written_between(%x: !x, %y: !x, %z: !x, %mask: !mask, %other: !mask) {
  tensorcore.attention {schedule = #classify} ins(%x, %x, %x : !x, !x, !x) outs(%y : !x) bias(%mask : !mask)
  linalg.copy ins(%other : !mask) outs(%mask : !mask)
  tensorcore.attention {schedule = #classify} ins(%y, %y, %y : !x, !x, !x) outs(%z : !x) bias(%mask : !mask)
  return
}

// CHECK-LABEL: func.func @first_may_not_run
// CHECK: tc_host.launch @kernels::@attention_mask {{.*}} ins(%arg3 :
// CHECK: tc_host.launch @kernels::@attention_tiles
// CHECK: tc_host.launch @kernels::@attention_2x16
// CHECK: tc_host.launch @kernels::@attention_mask {{.*}} ins(%arg3 : {{.*}} outs(%[[BLOCKS:[^ ]*]] :
// CHECK: tc_host.launch @kernels::@attention_tiles {{.*}} ins(%[[BLOCKS]] : {{.*}} outs(%[[LISTS:[^ ]*]] :
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} ins(%[[LISTS]],
func.func @first_may_not_run(%x: !x, %y: !x, %z: !x, %mask: !mask, %runs: i1) {
  scf.if %runs {
    tensorcore.attention {schedule = #classify} ins(%x, %x, %x : !x, !x, !x) outs(%y : !x) bias(%mask : !mask)
  }
  tensorcore.attention {schedule = #classify} ins(%y, %y, %y : !x, !x, !x) outs(%z : !x) bias(%mask : !mask)
  return
}

// The write follows the second op, but comes before its next iteration.
// CHECK-LABEL: func.func @written_in_a_loop
// CHECK: tc_host.launch @kernels::@attention_mask
// CHECK: tc_host.launch @kernels::@attention_tiles
// CHECK: tc_host.launch @kernels::@attention_2x16
// CHECK: scf.for
// CHECK: tc_host.launch @kernels::@attention_mask
// CHECK: tc_host.launch @kernels::@attention_tiles
// CHECK: tc_host.launch @kernels::@attention_2x16
func.func @written_in_a_loop(%x: !x, %y: !x, %z: !x, %mask: !mask, %other: !mask, %from: index, %to: index, %step: index) {
  tensorcore.attention {schedule = #classify} ins(%x, %x, %x : !x, !x, !x) outs(%y : !x) bias(%mask : !mask)
  scf.for %i = %from to %to step %step {
    tensorcore.attention {schedule = #classify} ins(%y, %y, %y : !x, !x, !x) outs(%z : !x) bias(%mask : !mask)
    linalg.copy ins(%other : !mask) outs(%mask : !mask)
  }
  return
}

!open = memref<1x2x?x16xf16>
!open_mask = memref<1x1x?x?xi1>

// Each op launches only if it has work, so the temporaries move out of the first one's branches.
// CHECK-LABEL: func.func @dynamic
// CHECK: %[[BLOCKS:.*]] = memref.alloc(
// CHECK: %[[LISTS:.*]] = memref.alloc(
// CHECK-NEXT: scf.if
// CHECK: tc_host.launch @kernels::@attention_mask{{.*}} outs(%[[BLOCKS]] :
// CHECK: tc_host.launch @kernels::@attention_tiles{{.*}} outs(%[[LISTS]] :
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} %[[LISTS]], {{.*}} outs(%arg1 :
// CHECK: scf.if
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} %[[LISTS]], {{.*}} outs(%arg2 :
func.func @dynamic(%x: !open, %y: !open, %z: !open, %mask: !open_mask) {
  tensorcore.attention {schedule = #classify} ins(%x, %x, %x : !open, !open, !open) outs(%y : !open) bias(%mask : !open_mask)
  tensorcore.attention {schedule = #classify} ins(%x, %x, %x : !open, !open, !open) outs(%z : !open) bias(%mask : !open_mask)
  return
}

#plan = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, stream_k = 6, load = async, repack = none>

// CHECK-LABEL: func.func @one_plan
// CHECK: tc_host.launch @kernels::@plan {{.*}} %[[SHARES:[^ ]*]] : memref<4x2xi32>,
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} ins(%[[SHARES]],
// CHECK: tc_host.launch @kernels::@attention_join {{.*}} ins(%[[SHARES]], {{.*}} outs(%arg1 :
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} ins(%[[SHARES]],
// CHECK: tc_host.launch @kernels::@attention_join {{.*}} ins(%[[SHARES]], {{.*}} outs(%arg2 :
func.func @one_plan(%x: !x, %y: !x, %z: !x, %lengths: memref<1xi32>) {
  tensorcore.attention {schedule = #plan} ins(%x, %x, %x : !x, !x, !x) outs(%y : !x) key_lengths(%lengths : memref<1xi32>)
  tensorcore.attention {schedule = #plan} ins(%y, %y, %y : !x, !x, !x) outs(%z : !x) key_lengths(%lengths : memref<1xi32>)
  return
}
