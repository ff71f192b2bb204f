// RUN: tc-opt %s --split-input-file --tensorcore-to-tile --tensorcore-lower-rings \
// RUN:   --tensorcore-allocate-shared-memory --tensorcore-tile-to-nvvm \
// RUN:   | FileCheck %s --implicit-check-not=inline_asm --implicit-check-not=scf. --implicit-check-not="tc_tile.wgmma f16"

// RUN: not tc-opt %s --split-input-file --tensorcore-to-tile --tensorcore-tile-to-nvvm 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PIPELINES
// PIPELINES: run tensorcore-lower-rings first

// RUN: not tc-opt %s --split-input-file --tensorcore-to-tile --tensorcore-lower-rings \
// RUN:   --tensorcore-tile-to-nvvm 2>&1 | FileCheck %s --check-prefix=OFFSETS
// OFFSETS: run tensorcore-allocate-shared-memory first

// CHECK-LABEL: llvm.func @gemm_512x512x512_f16_tile64x64x64
// CHECK-SAME: llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant
// CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>, nvvm.kernel, nvvm.maxntid = array<i32: 160, 1, 1>
// CHECK-COUNT-8: nvvm.mbarrier.init
// CHECK: nvvm.cluster.wait
// CHECK: nvvm.griddepcontrol wait

// CHECK: nvvm.mbarrier.try_wait.parity
// CHECK: tc_tile.wgmma_fence
// CHECK-COUNT-4: tc_tile.wgmma f16
// CHECK: nvvm.wgmma.commit.group
// CHECK: tc_tile.wgmma_wait %{{.*}} pending 1
// CHECK: nvvm.mapa
// CHECK: tc_tile.wgmma_wait %{{.*}} pending 0

// TMA may read what the warp has staged only after a proxy fence.
// CHECK: nvvm.cp.async.bulk.wait_group
// CHECK-COUNT-4: nvvm.stmatrix
// CHECK: nvvm.fence.proxy
// CHECK: nvvm.bar.warp.sync
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta

// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %arg0
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %arg1, {{.*}} multicast_mask
// CHECK: nvvm.mbarrier.arrive.expect_tx
func.func @tma_store(%a: memref<512x512xf16>, %b: memref<512x512xf16>, %c: memref<512x512xf16>) {
  tensorcore.gemm {transpose_b, precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [64, 64, 64], warps = [4, 1],
        roles = cooperative, stages = 4, cluster = [2, 1], raster = 2, load = tma, repack = none, store = tma, swizzles = [128, 128, 128]>}
    ins(%a, %b : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
  return
}

// -----

// CHECK-LABEL: llvm.func @gemm_512x512x512_f16_tile128x256x16
// CHECK-SAME: !llvm.ptr<1>
// CHECK-NOT: nvvm.cluster
// CHECK: nvvm.setmaxregister increase 232
// CHECK: tc_tile.wgmma f16 {{.*}} {transpose_b}
// CHECK-NOT: nvvm.stmatrix
// CHECK: llvm.store {{.*}} {alignment = 16 : i64} : {{.*}}, !llvm.ptr<1>
// CHECK: nvvm.setmaxregister decrease 40
func.func @store_by_threads(%a: memref<512x512xf16>, %b: memref<512x512xf16>, %c: memref<512x512xf32>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 256, 16], warps = [8, 1],
        roles = cooperative, stages = 4, cluster = [1, 1], raster = 2, load = tma, repack = none, store = plain, swizzles = [32, 128, 128]>}
    ins(%a, %b : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf32>)
  return
}
