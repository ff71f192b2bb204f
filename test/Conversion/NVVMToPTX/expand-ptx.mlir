// RUN: tc-opt %s --tensorcore-expand-ptx | FileCheck %s

!acc = !llvm.struct<(f32, f32, f32, f32)>
!int_acc = !llvm.struct<(i32, i32, i32, i32)>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  // Each instruction ties its results to the registers that it takes.
  // CHECK-LABEL: @kernel
  llvm.func @kernel(%a: i64, %b: i64, %acc: !acc, %add: i1) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
    // CHECK: has_side_effects {{.*}}"wgmma.fence.sync.aligned;", "=f,=f,=f,=f,0,1,2,3,~{memory}"
    %0 = tc_tile.wgmma_fence %acc : !acc
    // CHECK: "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {$0, $1, $2, $3}, $8, $9, $10, 1, 1, 0, 1;"
    // CHECK-SAME: "=f,=f,=f,=f,0,1,2,3,l,l,b,~{memory}" {{.*}}, %arg0, %arg1, %arg3 :
    %1 = tc_tile.wgmma bf16 %a, bf16 %b, %0, %add {transpose_b} : !acc
    // CHECK: "wgmma.wait_group.sync.aligned 1;", "=f,=f,=f,=f,0,1,2,3,~{memory}"
    %2 = tc_tile.wgmma_wait %1 pending 1 : !acc
    llvm.return
  }

  // CHECK-LABEL: @sparse
  llvm.func @sparse(%d: i64, %w: i32, %acc: !int_acc, %add: i1) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
    // CHECK: "wgmma.mma_async.sp.sync.aligned.m64n8k64.s32.s8.u8 {$0, $1, $2, $3}, $8, $9, $10, 0, $11;"
    %0 = tc_tile.wgmma i8 %d, ui8 %d, %acc, %add sparse %w : !int_acc
    // CHECK: "mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.s32.u8.s8.s32 {$0, $1, $2, $3}, {$8, $9, $10, $11}, {$12, $13, $14, $15}, {$0, $1, $2, $3}, $16, 0;"
    %1 = tc_tile.mma_sync ui8 [%w, %w, %w, %w] i8 [%w, %w, %w, %w] [%w, %w, %w, %w] sparse %w
      : (i32, i32, i32, i32) (i32, i32, i32, i32) (i32, i32, i32, i32) -> !int_acc
    llvm.return
  }

  // A branch around an arrival becomes its predicate.
  // CHECK-LABEL: @arrivals
  // CHECK-NOT: llvm.cond_br
  // CHECK: "@$1 mbarrier.arrive.shared.b64 _, [$0];", "r,b,~{memory}" %arg0, %arg1
  // CHECK-NOT: llvm.cond_br
  // CHECK: %[[REMOTE:.*]] = nvvm.mapa
  // CHECK: "@$1 mbarrier.arrive.shared::cluster.b64 _, [$0];", "r,b,~{memory}" %[[REMOTE]], %arg1
  // The branch stays if it guards another effect too.
  // CHECK: llvm.cond_br
  // CHECK: llvm.store
  // CHECK: nvvm.mbarrier.arrive
  llvm.func @arrivals(%barrier: !llvm.ptr<3>, %first: i1, %rank: i32) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 2, dependent_launch = false>} {
    llvm.cond_br %first, ^own, ^second
  ^own:
    nvvm.mbarrier.arrive %barrier : !llvm.ptr<3>
    llvm.br ^second
  ^second:
    llvm.cond_br %first, ^remote, ^third
  ^remote:
    %remote = nvvm.mapa %barrier, %rank : !llvm.ptr<3> -> !llvm.ptr<7>
    nvvm.mbarrier.arrive %remote : !llvm.ptr<7>
    llvm.br ^third
  ^third:
    llvm.cond_br %first, ^both, ^end
  ^both:
    llvm.store %rank, %barrier : i32, !llvm.ptr<3>
    nvvm.mbarrier.arrive %barrier : !llvm.ptr<3>
    llvm.br ^end
  ^end:
    llvm.return
  }

  // The global address comes first in PTX, and has 64 bits.
  // CHECK-LABEL: @bulk_stores
  llvm.func @bulk_stores(%from: !llvm.ptr<3>, %to: !llvm.ptr<1>) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
    // CHECK: "cp.async.bulk.global.shared::cta.bulk_group [$1], [$0], 2048;", "r,l,~{memory}" %arg0, %arg1
    tc_tile.bulk_store %from to %to {bytes = 2048 : i32}
    // CHECK: "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [$1], [$0], 16;", "r,l,~{memory}" %arg0, %arg1
    tc_tile.bulk_store %from to %to {add, bytes = 16 : i32}
    llvm.return
  }

  // CHECK-LABEL: @not_ours
  // CHECK-NEXT: nvvm.mbarrier.try_wait.parity
  llvm.func @not_ours(%barrier: !llvm.ptr<3>, %i: i32) {
    nvvm.mbarrier.try_wait.parity %barrier, %i, %i : !llvm.ptr<3>, i32, i32
    llvm.return
  }
}

// CHECK-LABEL: @newer
// CHECK: llvm.call_intrinsic "llvm.nvvm.ff2bf16x2.rn"(%arg0,
// CHECK-LABEL: @older
// CHECK-NOT: ff2bf16x2
gpu.module @newer [#nvvm.target<chip = "sm_80">] {
  llvm.func @round(%x: f32, %to: !llvm.ptr<1>) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
    %narrow = llvm.fptrunc %x : f32 to bf16
    %wide = llvm.fpext %narrow : bf16 to f32
    llvm.store %wide, %to : f32, !llvm.ptr<1>
    llvm.return
  }
}
gpu.module @older [#nvvm.target<chip = "sm_75">] {
  llvm.func @round(%x: f32, %to: !llvm.ptr<1>) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
    %narrow = llvm.fptrunc %x : f32 to bf16
    %wide = llvm.fpext %narrow : bf16 to f32
    llvm.store %wide, %to : f32, !llvm.ptr<1>
    llvm.return
  }
}
