// RUN: tc-opt %s --split-input-file --tensorcore-to-tile --cse --mlir-print-local-scope | FileCheck %s

#schedule = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, load = async, repack = none>
!x = memref<1x1x256x16xf16>

// Sections rise and fall in turn. In the last, the longest work tiles come first.
// Each loops only over the keys up to its diagonal.
// CHECK-LABEL: gpu.func @attention_1x16
// CHECK: %[[FALLS:.*]] = arith.cmpi eq, %{{.*}}, %c0_i32
// CHECK: %[[REVERSED:.*]] = arith.subi %c15_i32, %[[STEP:.*]] : i32
// CHECK: %[[INDEX:.*]] = arith.select %[[FALLS]], %[[REVERSED]], %[[STEP]]
// CHECK: %[[ROW:.*]] = arith.muli %[[INDEX]], %c16_i32
// CHECK: arith.addi %[[ROW]], %c16_i32
// CHECK: %[[K_TILES:.*]] = arith.maxui %{{.*}}, %c1_i32
// CHECK: scf.for %{{.*}} = %c0_i32 to %[[K_TILES]]

// Only a k-tile that crosses the diagonal pays for the mask.
// CHECK: %[[SCORES:.*]]:8 = tc_tile.elements
// CHECK: scf.if
// CHECK-COUNT-8: arith.select %{{.*}}, %[[SCORES]]#
// CHECK: else
// CHECK-NEXT: scf.yield %[[SCORES]]#0,
// CHECK-LABEL: func.func @causal
func.func @causal(%q: !x, %k: !x, %o: !x) {
  tensorcore.attention causal upper_left {approximate, schedule = #schedule} ins(%q, %k, %k : !x, !x, !x) outs(%o : !x)
  return
}

// -----

#schedule = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 4, load = async, repack = none>
!q = memref<1x2x16x16xf16>
!kv = memref<1x2x256x16xf16>

// Each split stores its row max and row sum, and its partial result in f32, in a slot of its own.
// CHECK-LABEL: gpu.func @attention_2x16
// CHECK: tc_tile.put {{.*}} : f32, f32 to memref<8x16x2xf32>
// CHECK: tc_tile.store_partials {{.*}} until {{.*}} memref<8x16x16xf32>

// A second kernel finds the max of the four splits, and then combines them in order.
// CHECK-LABEL: gpu.func @attention_join
// CHECK: scf.for %{{.*}} to %c4_i32
// CHECK-COUNT-4: tc_tile.get %arg1{{.*}} memref<8x16x16xf32>
// CHECK-COUNT-4: arith.maxnumf
// CHECK-COUNT-5: math.exp2
// CHECK: arith.divf
// CHECK: tc_tile.put {{.*}} to memref<1x2x16x16xf16>

// CHECK-LABEL: func.func @split_keys
// CHECK: tc_host.launch @kernels::@attention_2x16{{.*}} blocks %c8_i64 {{.*}} outs(%[[PARTIALS:[^:]*]] :
// CHECK: tc_host.launch @kernels::@attention_join {{.*}} ins(%[[PARTIALS]] : {{.*}}) outs(%arg2 :
func.func @split_keys(%q: !q, %k: !kv, %o: !q) {
  tensorcore.attention {approximate, schedule = #schedule} ins(%q, %k, %k : !q, !kv, !kv) outs(%o : !q)
  return
}

// -----

#schedule = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, load = async, repack = none>
!q = memref<1x8x3x16xf16>
!kv = memref<1x2x256x16xf16>

// Four query heads share a K/V head, so their 3 queries each become the 12 rows of one work tile.
// The load and the store find each row's head and query.
// CHECK-LABEL: gpu.func @attention_8x16
// CHECK: tc_tile.copy %arg0{{.*}} indexing {
// CHECK-NEXT: ^bb0(%[[ROW:[a-z0-9]+]]: i32,
// CHECK: arith.divui %[[ROW]], %c3_i32
// CHECK: arith.remui %[[ROW]], %c3_i32
// CHECK: arith.cmpi ult, %[[ROW]], %c12_i32
// CHECK: tc_tile.store {{.*}} until[%c12_i32, %c16_i32]
// CHECK: } indexing {
// CHECK-NEXT: ^bb0(%[[ROW:[a-z0-9]+]]: i32,
// CHECK: arith.divui %[[ROW]], %c3_i32
// CHECK: arith.remui %[[ROW]], %c3_i32

// CHECK-LABEL: func.func @packed_heads
// CHECK-NOT: linalg.copy
// CHECK: tc_host.launch {{.*}} blocks %c2_i64 ins(%arg0,
func.func @packed_heads(%q: !q, %k: !kv, %o: !q) {
  tensorcore.attention {approximate, schedule = #schedule} ins(%q, %k, %k : !q, !kv, !kv) outs(%o : !q)
  return
}

// -----

#schedule = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, load = async, repack = none>
!q = memref<2x1x16x16xf16>
!kv = memref<2x1x256x16xf16>

// The kernel clamps each length to stay in bounds, and reports one that is out of range.
// CHECK-LABEL: gpu.func @attention_1x16
// CHECK: %[[QUERIES:.*]] = tc_tile.get %arg0
// CHECK: %[[POSITIVE:.*]] = arith.maxsi %[[QUERIES]], %c0_i32
// CHECK: arith.minui %[[POSITIVE]], %c16_i32
// CHECK: %[[KEYS:.*]] = tc_tile.get %arg1
// CHECK: %[[POSITIVE:.*]] = arith.maxsi %[[KEYS]], %c0_i32
// CHECK: arith.minui %[[POSITIVE]], %c256_i32
// CHECK: arith.cmpi ule, %{{.*}}, %c16_i32
// CHECK: arith.cmpi ule, %{{.*}}, %c256_i32
// CHECK: tc_tile.report

// CHECK-LABEL: func.func @lengths
// CHECK: %[[RECORD:.*]], %[[FIRST:.*]] = tc_host.checks
// CHECK-SAME: ["query_lengths[{}] is {}, and must be from 0 to {}", "key_lengths[{}] is {},
// CHECK: tc_host.launch {{.*}} %[[RECORD]], %[[FIRST]]
func.func @lengths(%q: !q, %k: !kv, %o: !q, %queries: memref<2xi32>, %keys: memref<2xi32>) {
  tensorcore.attention {approximate, schedule = #schedule} ins(%q, %k, %k : !q, !kv, !kv) outs(%o : !q)
    query_lengths(%queries : memref<2xi32>) key_lengths(%keys : memref<2xi32>)
  return
}
