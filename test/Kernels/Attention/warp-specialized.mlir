// RUN: tc-opt %s --tensorcore-to-tile --mlir-print-local-scope -o %t
// RUN: FileCheck %s --check-prefixes=CHECK,ORDER < %t
// RUN: sed s/ping_pong,/cooperative,/ %s | tc-opt --tensorcore-to-tile --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=named_barrier

// The plan counts every buffer and barrier, or the allocator would refuse it.
// RUN: tc-opt %t --tensorcore-lower-rings --tensorcore-allocate-shared-memory | FileCheck %s --check-prefix=BYTES
// Only wgmma reads the stages, even those that loops carry, so they need no fence.
// RUN: tc-opt %t --tensorcore-lower-rings | not grep proxy_fence
// BYTES: shared_bytes = 18560,

// Q has a second stage, for the next work tile.
// CHECK: %[[Q:.*]] = tc_tile.pipeline : !tc_tile.pipeline<2, {{.*}}<128x16xf16
// CHECK: %[[K:.*]] = tc_tile.pipeline : !tc_tile.pipeline<3, {{.*}}<32x16xf16
// CHECK: %[[V:.*]] = tc_tile.pipeline : !tc_tile.pipeline<3, {{.*}}<32x16xf16
// CHECK: tc_tile.warp_specialize warps [8, 1] groups [1, 1]

// A k-tile issues its QK^T and the PV of the k-tile before, with P in registers.
// With ping-pong, an order barrier admits one warpgroup at a time.
// CHECK: scf.for
// ORDER: tc_tile.named_barrier %{{.*}} warps 8
// CHECK: %[[QK:.*]] = tc_tile.mma_async %
// CHECK: tc_tile.wait %[[V]][
// CHECK: %[[PV:.*]] = tc_tile.mma_async_rs{{.*}} {n_major}
// ORDER: tc_tile.named_barrier arrive %{{.*}} warps 8

// The softmax starts while PV is in flight, and awaits the next keys meanwhile.
// CHECK: tc_tile.mma_wait %[[QK]] pending 1
// CHECK: tc_tile.release %[[K]][
// CHECK: math.exp2
// CHECK: tc_tile.wait %[[K]][
// CHECK: tc_tile.mma_wait %[[PV]] pending 0
// CHECK: tc_tile.release %[[V]][

// The last PV does not need Q. The next work tile's QK^T runs under the store.
// CHECK: tc_tile.release %[[Q]][
// CHECK: %[[LAST:.*]] = tc_tile.mma_async_rs
// CHECK: tc_tile.wait %[[Q]][
// CHECK: %[[NEXT:.*]] = tc_tile.mma_async %
// CHECK: tc_tile.mma_wait %[[LAST]] pending 1
// CHECK: tc_tile.store {{.*}} by %
// CHECK: tc_tile.mma_wait %[[NEXT]] pending 0
// CHECK: tc_tile.store_wait

// The producer keeps K one k-tile ahead of V.
// CHECK: tc_tile.acquire %[[K]][
// CHECK: tc_tile.acquire %[[Q]][
// CHECK: scf.for
// CHECK: tc_tile.acquire %[[K]][
// CHECK: tc_tile.acquire %[[V]][
!x = memref<1x2x256x16xf16>
func.func @f(%q: !x, %k: !x, %v: !x, %o: !x) {
  tensorcore.attention {approximate, schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 32, 16],
      warps = [8, 1], roles = ping_pong, stages = 3, split_k = 1, load = tma, repack = none>}
    ins(%q, %k, %v : !x, !x, !x) outs(%o : !x)
  return
}
