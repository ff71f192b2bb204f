// RUN: tc-opt %s --split-input-file --tensorcore-to-tile --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=tc_host.launch --implicit-check-not=reusable

#schedule = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, classify = true, load = async, repack = none>
!x = memref<1x2x64x16xf16>
!mask = memref<1x1x64x64xi1>

// The mask is summarized in blocks of 16x16, once for both heads. A second kernel lists the k-tiles of each row of tiles.
// CHECK-LABEL: func.func @classify
// CHECK: tc_host.launch @kernels::@attention_mask {{.*}} ins(%arg3 : {{.*}}) outs(%[[BLOCKS:.*]] : memref<1x1x4x4xi32>) {{.*}}{reusable}
// CHECK: tc_host.launch @kernels::@attention_tiles {{.*}} ins(%[[BLOCKS]] : {{.*}}) outs(%[[LISTS:.*]] : memref<1x1x4x5xi32>) {{.*}}{reusable}
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} blocks %c8_i64 ins(%[[LISTS]], %arg0, %arg1, %arg2, %arg3, {{.*}} outs(%arg4 :
func.func @classify(%q: !x, %k: !x, %v: !x, %mask: !mask, %o: !x) {
  tensorcore.attention {approximate, schedule = #schedule} ins(%q, %k, %v : !x, !x, !x) outs(%o : !x) bias(%mask : !mask)
  return
}

// -----

#schedule = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, stream_k = 6, load = async, repack = none>
!q = memref<3x2x16x16xf16>
!kv = memref<3x2x256x16xf16>

// One block plans from the lengths, and checks them.
// CHECK-LABEL: func.func @stream_k
// CHECK: %[[RECORD:.*]], %[[FIRST:.*]] = tc_host.checks ["key_lengths[{}] is {},
// CHECK: tc_host.launch @kernels::@plan blocks %c1_i64 ins(%arg3, %[[RECORD]], %[[FIRST]] :
// CHECK-SAME: outs(%[[ROWS:[^,]*]], %{{[^,]*}}, %[[SHARES:[^ ]*]] : {{.*}}{reusable}

// Each of the six blocks has slots for two partials, which the last kernel combines.
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} blocks %c6_i64{{.*}} ins(%[[SHARES]], %[[ROWS]], %arg3,
// CHECK-SAME: outs(%[[PARTIALS:.*]], %arg4 : memref<12x16x2xf32>, memref<12x16x16xf32>,
// CHECK: tc_host.launch @kernels::@attention_join {{.*}} ins(%[[SHARES]], %[[ROWS]], %arg3, %[[PARTIALS]] : {{.*}} outs(%arg4 :
func.func @stream_k(%q: !q, %k: !kv, %v: !kv, %lengths: memref<3xi32>, %o: !q) {
  tensorcore.attention {approximate, schedule = #schedule} ins(%q, %k, %v : !q, !kv, !kv) outs(%o : !q)
    key_lengths(%lengths : memref<3xi32>)
  return
}
