// RUN: tc-opt %s --tensorcore-to-tile --mlir-print-local-scope --split-input-file --verify-diagnostics | FileCheck %s

// The planned shared memory is 192 KiB of stages, 32 KiB of staging and 8 barriers.
// CHECK-LABEL: gpu.func @gemm_512x512x512_f16_tile128x256x64
// CHECK-SAME: #tc_tile.kernel<warps = 9, cluster = 2, shared_bytes = 229440, dependent_launch = true>
// CHECK: tc_tile.pipeline : !tc_tile.pipeline<4, {{.*}}<128x64xf16, swizzle 128>, {{.*}}<256x64xf16, swizzle 128>>
// CHECK: tc_tile.sync cluster
// CHECK: tc_tile.await_prior_kernel
// CHECK: tc_tile.warp_specialize warps [8, 1] groups [1, 1] {

// A stage is released one k-tile late, when its MMAs are known to be done.
// CHECK: %[[AT:.*]] = arith.addi %[[FIRST:.*]], %[[K:arg[0-9]+]] :
// CHECK: %[[SAME:.*]] = arith.addi %[[FIRST]], %[[K]] :
// CHECK: %[[STAGE:.*]]:2 = tc_tile.wait %{{.*}}[%[[SAME]]] :
// CHECK: tc_tile.mma_async %[[STAGE]]#0, %[[STAGE]]#1
// CHECK: tc_tile.mma_wait %{{.*}} pending 1
// CHECK: %[[BEFORE:.*]] = arith.subi %[[AT]], %c1_i32
// CHECK: tc_tile.release %{{.*}}[%[[BEFORE]]]
// CHECK: tc_tile.mma_wait %{{.*}} pending 0
// CHECK: tc_tile.release
// CHECK: tc_tile.store
// CHECK: arith.truncf
// CHECK: tc_tile.store_wait

// CTAs that are stacked along M share B.
// CHECK: tc_tile.acquire
// CHECK: tc_tile.load %arg0
// CHECK-NOT: multicast
// CHECK: tc_tile.load %arg1{{.*}}multicast = 2
// CHECK: tc_tile.commit

// CHECK-LABEL: func.func @cooperative
// An operand that turns out misaligned is copied first.
// CHECK: scf.if
// CHECK: memref.alloc
// CHECK: linalg.copy
// CHECK-COUNT-3: tc_tile.tensor_map
// CHECK: tc_host.launch @kernels::@gemm_512x512x512_f16_tile128x256x64 blocks %c8_i64
func.func @cooperative(%a: memref<512x512xf16>, %b: memref<512x512xf16>, %c: memref<512x512xf16>) {
  tensorcore.gemm {transpose_b, precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 256, 64], warps = [8, 1],
        roles = cooperative, stages = 4, cluster = [2, 1], raster = 2, load = tma, store = tma, swizzles = [128, 128, 128]>}
    ins(%a, %b : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
  return
}

// -----

// An order barrier makes the two consumers issue their MMAs one after the other.
// CHECK-LABEL: gpu.func @gemm_512x512x512_f16_tile128x128x64
// CHECK: tc_tile.warp_specialize warps [8, 4] groups [2, 1] registers [232, 40]
// CHECK: tc_tile.named_barrier arrive
// CHECK: tc_tile.named_barrier %{{.*}} warps 8
// CHECK: tc_tile.mma_async {{.*}} {m_major, n_major}
// CHECK: tc_tile.named_barrier arrive %{{.*}} warps 8
// CHECK: tc_tile.store {{.*}} aligned %false through {{.*}}segment = 128
// CHECK: tc_host.launch {{.*}} outs(%arg2 : memref<
func.func @ping_pong(%a: memref<512x512xf16>, %b: memref<512x512xf16>, %c: memref<512x512xf32, strided<[514, 1]>>) {
  tensorcore.gemm {transpose_a, precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 128, 64], warps = [4, 1],
        roles = ping_pong, stages = 4, cluster = [1, 1], raster = 2, load = tma, store = plain, swizzles = [128, 128, 128]>}
    ins(%a, %b : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf32, strided<[514, 1]>>)
  return
}

// -----

// The bias is prefetched into L2 ahead of the operands, and the residual is not.
// CHECK-LABEL: gpu.func @gemm_256x256x256
// CHECK: tc_tile.prefetch_array {{.*}} : memref<256xf16>
// CHECK-NOT: tc_tile.prefetch_array
// CHECK: tc_tile.await_prior_kernel
!square = memref<256x256xf16>
func.func @extras(%a: !square, %c: !square, %bias: memref<256xf16>, %residual: !square) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 128, 64], warps = [8, 1],
        roles = cooperative, stages = 4, cluster = [1, 1], raster = 2, load = tma, store = tma, swizzles = [128, 128, 128]>}
    ins(%a, %a : !square, !square) outs(%c : !square)
    extras(%bias, %residual : memref<256xf16>, !square)
    maps [affine_map<(m, n) -> (n)>, affine_map<(m, n) -> (m, n)>]
    epilogue {
    ^bb0(%acc: f32, %old: f16, %b: f16, %r: f16):
      %both = arith.addf %b, %r : f16
      %narrow = arith.truncf %acc : f32 to f16
      %y = arith.addf %narrow, %both : f16
      tensorcore.yield %y : f16
    }
  return
}

// -----

func.func @tensors(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf16>) -> tensor<64x64xf16> {
  // expected-error @below {{the op is still on tensors; run tensorcore-bufferize first}}
  %y = tensorcore.gemm
    ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf16>) -> tensor<64x64xf16>
  return %y : tensor<64x64xf16>
}

// -----

func.func @no_layouts(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the layouts are not chosen; run tensorcore-select-layouts first}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<tile = [64, 64, 64], warps = [4, 1], roles = cooperative, stages = 3, cluster = [1, 1], raster = 1>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

// Each weight fills half of one tile.
// CHECK-LABEL: gpu.func @gemm_512x197x64_f16_tile64x96x64
// CHECK: tc_tile.mma_async {{.*}}<64x192xf32
// CHECK: tc_tile.store {{.*}}gated
// CHECK: tc_tile.load {{.*}} into %[[B:.*]] {rows = array<i64: 96, 96>}
// CHECK: tc_tile.load {{.*}} into %[[B]] {rows = array<i64: 0, 96>}
func.func @gated(%a: memref<512x64xf16>, %g: memref<197x64xf16>, %u: memref<197x64xf16>, %c: memref<512x197xf32>) {
  tensorcore.gemm {transpose_b, precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [64, 96, 64], warps = [4, 1],
        roles = cooperative, stages = 4, cluster = [1, 1], raster = 2, load = tma, store = plain, swizzles = [128, 128, 32]>}
    ins(%a, %g : memref<512x64xf16>, memref<197x64xf16>) outs(%c : memref<512x197xf32>)
    paired_b(%u : memref<197x64xf16>) epilogue {
  ^bb0(%first: f32, %second: f32, %old: f32):
    %product = arith.mulf %first, %second : f32
    tensorcore.yield %product : f32
  }
  return
}

// -----

// Short rows with no gaps go out as one run.
// CHECK-LABEL: gpu.func @gemm_512x197x64_f16_tile64x200x64
// CHECK: tc_tile.store {{.*}}joined, segment = 197
func.func @joined(%a: memref<512x64xf16>, %b: memref<197x64xf16>, %c: memref<512x197xf16>) {
  tensorcore.gemm {transpose_b, precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [64, 200, 64], warps = [4, 1],
        roles = cooperative, stages = 4, cluster = [1, 1], raster = 2, load = tma, store = plain, swizzles = [128, 128, 16]>}
    ins(%a, %b : memref<512x64xf16>, memref<197x64xf16>) outs(%c : memref<512x197xf16>)
  return
}

// -----

// What the epilogue reads is prefetched into L2 before the MMAs start.
// CHECK-LABEL: gpu.func @gemm_512x512x512_f16_tile64x64x64
// CHECK: tc_tile.prefetch_line
// CHECK: tc_tile.mma_async
func.func @update(%a: memref<512x512xf16>, %c: memref<512x512xf16>, %beta: f32) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>,
      schedule = #tensorcore.schedule<instruction = wgmma, tile = [64, 64, 64], warps = [4, 1],
        roles = cooperative, stages = 4, cluster = [1, 1], raster = 2, load = tma, store = tma, swizzles = [128, 128, 128]>}
    ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>) beta(%beta)
  return
}
