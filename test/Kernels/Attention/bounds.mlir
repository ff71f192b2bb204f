// RUN: tc-opt %s --split-input-file --tensorcore-to-tile --verify-diagnostics | FileCheck %s

#schedule = #tensorcore.schedule<instruction = mma_sync, tile = [16, 16, 16], warps = [1, 1],
    roles = unified, stages = 1, split_k = 1, load = async, repack = none>
!x = memref<1x1x?x16xf16>

// The kernel relies on written bounds, so the host checks them. M counts queries, and N keys.
// CHECK-LABEL: func.func @dynamic
// CHECK: %[[ABOVE_MIN:.*]] = arith.subi %[[QUERIES:.*]], %c3_i64
// CHECK: %[[INSIDE:.*]] = arith.cmpi ule, %[[ABOVE_MIN]], %c37_i64
// CHECK: tc_host.require %[[INSIDE]], "the number of queries is {}, but must be from {} to {}"(%[[QUERIES]], %c3_i64, %c40_i64)
// CHECK: tc_host.require {{.*}} "the number of keys is {}, but must be from {} to {}"(%{{.*}}, %c100_i64, %c900_i64)
// CHECK: tc_host.launch
func.func @dynamic(%q: !x, %k: !x, %o: !x) {
  tensorcore.attention {approximate, schedule = #schedule, bounds = #tensorcore.bounds<m = [3, 40], n = [100, 900]>}
    ins(%q, %k, %k : !x, !x, !x) outs(%o : !x)
  return
}

// -----

!x = memref<1x1x64x16xf16>
func.func @static(%q: !x, %o: !x) {
  // expected-error @below {{the op's sizes lie outside its bounds}}
  tensorcore.attention {bounds = #tensorcore.bounds<m = [3, 40]>} ins(%q, %q, %q : !x, !x, !x) outs(%o : !x)
  return
}
