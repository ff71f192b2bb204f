// RUN: tc-opt %s --tensorcore-allocate-shared-memory --tensorcore-tile-to-nvvm | FileCheck %s

!sums = !tc_tile.buffer<8x32xf32, swizzle 128>
#kernel = #tc_tile.kernel<warps = 1, cluster = 1, dependent_launch = false>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  // A block takes its turn, stores or adds its sums, and passes the turn on once they are written.
  // CHECK-LABEL: llvm.func @take_turn
  // CHECK: %[[TURN:.*]] = llvm.load %{{.*}} atomic syncscope("device") acquire
  // CHECK: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.global>}
  // CHECK: llvm.cond_br %{{.*}}, ^[[ADD:.*]], ^[[STORE:.*]]
  // CHECK: ^[[ADD]]:
  // CHECK-NEXT: tc_tile.bulk_store %[[FROM:.*]] to %[[TO:.*]] {add, bytes = 1024 : i32}
  // CHECK: ^[[STORE]]:
  // CHECK-NEXT: tc_tile.bulk_store %[[FROM]] to %[[TO]] {bytes = 1024 : i32}
  // CHECK: nvvm.cp.async.bulk.commit.group
  // CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0{{$}}
  // CHECK: llvm.store %[[TURN]], %{{.*}} atomic syncscope("device") release
  gpu.func @take_turn(%slots: memref<4x256xf32>, %words: memref<4xi64>, %i: i64, %add: i1) kernel
      attributes {tc_tile.kernel = #kernel} {
    %zero = arith.constant 0 : i32
    %sums_array = tc_tile.alloc : !tc_tile.array<1, !sums>
    %sums = tc_tile.index %sums_array[%zero] : !tc_tile.array<1, !sums>
    %turn = tc_tile.atomic_get %words[%i] {acquire} : memref<4xi64>
    tc_tile.proxy_fence {global}
    tc_tile.store_buffer %sums to %slots[%i] add %add : !sums, memref<4x256xf32>
    tc_tile.store_wait {written}
    tc_tile.atomic_put %turn to %words[%i] {release} : memref<4xi64>
    gpu.return
  }

  // Without their attributes, the same ops order less.
  // CHECK-LABEL: llvm.func @relaxed
  // CHECK: %[[WORD:.*]] = llvm.load %{{.*}} atomic syncscope("device") monotonic
  // CHECK: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
  // CHECK: nvvm.cp.async.bulk.wait_group 0 {read}
  // CHECK: llvm.store %[[WORD]], %{{.*}} atomic syncscope("device") monotonic
  gpu.func @relaxed(%words: memref<4xi64>, %i: i64) kernel attributes {tc_tile.kernel = #kernel} {
    %word = tc_tile.atomic_get %words[%i] : memref<4xi64>
    tc_tile.proxy_fence
    tc_tile.store_wait
    tc_tile.atomic_put %word to %words[%i] : memref<4xi64>
    gpu.return
  }
}
