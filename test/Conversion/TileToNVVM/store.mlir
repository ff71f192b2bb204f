// RUN: tc-opt %s --tensorcore-allocate-shared-memory --tensorcore-tile-to-nvvm \
// RUN:   | FileCheck %s --implicit-check-not=tc_tile.shuffle_xor

!acc = !tc_tile.fragment<16x16xf32, warps [1, 1] by 1>
!subtile = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
!staging = !tc_tile.array<1, !tc_tile.buffer<16x8xf32, swizzle 32>>

gpu.module @kernels [#nvvm.target<chip = "sm_80">] {
  // The region reduces across a row of a subtile, whose eight columns lie in four lanes.
  // CHECK-LABEL: llvm.func @row_max
  // CHECK-DAG: %[[ONE:.*]] = llvm.mlir.constant(1 : i32)
  // CHECK-DAG: %[[TWO:.*]] = llvm.mlir.constant(2 : i32)
  // CHECK: llvm.intr.maxnum(%arg1, %arg2)
  // CHECK: %[[NEAR:.*]] = llvm.xor %[[LANE:.*]], %[[ONE]]
  // CHECK: nvvm.shfl.sync {{.*}}, %[[NEAR]],
  // CHECK: %[[FAR:.*]] = llvm.xor %[[LANE]], %[[TWO]]
  // CHECK: nvvm.shfl.sync {{.*}}, %[[FAR]],
  // CHECK: %[[MAX:.*]] = llvm.intr.maxnum
  // CHECK: llvm.insertelement %[[MAX]],
  // CHECK: llvm.store {{.*}} !llvm.ptr<3>
  // CHECK: llvm.store {{.*}} !llvm.ptr<1>

  // The region runs again on the registers of the second subtile.
  // CHECK: llvm.intr.maxnum(%arg5, %arg6)
  // CHECK-COUNT-2: nvvm.shfl.sync
  // CHECK: llvm.store {{.*}} !llvm.ptr<1>
  gpu.func @row_max(%c: memref<16x16xf32>, %x0: f32, %x1: f32, %x2: f32, %x3: f32,
                    %x4: f32, %x5: f32, %x6: f32, %x7: f32) kernel
      attributes {tc_tile.kernel = #tc_tile.kernel<warps = 1, cluster = 1, dependent_launch = false>} {
    %zero = arith.constant 0 : i32
    %end = arith.constant 16 : i32
    %true = arith.constant true
    %staging = tc_tile.alloc : !staging
    %acc = tc_tile.from_elements %x0, %x1, %x2, %x3, %x4, %x5, %x6, %x7
      : f32, f32, f32, f32, f32, f32, f32, f32 -> !acc
    tc_tile.store %acc to %c[%zero, %zero] until [%end, %end] aligned %true through %staging {depth = 1 : i32}
        : !acc, memref<16x16xf32>, !staging {
    ^bb0(%row: i32, %column: i32, %lane: i32, %subtile: !subtile):
      %e:4 = tc_tile.elements %subtile : !subtile -> f32, f32, f32, f32
      %of2 = arith.maxnumf %e#0, %e#1 : f32
      %near = tc_tile.shuffle_xor %of2 distance 1 : f32 -> f32
      %of4 = arith.maxnumf %of2, %near : f32
      %far = tc_tile.shuffle_xor %of4 distance 2 : f32 -> f32
      %of8 = arith.maxnumf %of4, %far : f32
      %result = tc_tile.from_elements %of8, %of8, %e#2, %e#3 : f32, f32, f32, f32 -> !subtile
      tc_tile.yield %result : !subtile
    }
    gpu.return
  }
}
