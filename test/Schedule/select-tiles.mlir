// RUN: tc-opt %s --tensorcore-resolve-precision --tensorcore-select-tiles -o %t
// RUN: FileCheck %s < %t

// What is chosen is pinned, so a second run changes nothing.
// RUN: tc-opt %t --tensorcore-select-tiles | diff %t -

// A large GEMM needs large tiles, to reuse what it loads. Layouts stay open.
// CHECK-LABEL: @large
// CHECK: tile = [{{[0-9]{3}, [0-9]{3}, [0-9]+}}], warps = [{{.*}}], roles = {{.*}}, stages = {{[2-9]}}, cluster = [{{.*}}], raster = {{[0-9]+}}, swap = {{.*}}, stream_k = {{[0-9]+}}>
func.func @large(%a: memref<4096x4096xf16>, %b: memref<4096x4096xf16>, %c: memref<4096x4096xf16>) {
  tensorcore.gemm
    ins(%a, %b : memref<4096x4096xf16>, memref<4096x4096xf16>) outs(%c : memref<4096x4096xf16>)
  return
}

// Few rows become the tile's narrow side.
// CHECK-LABEL: @few_rows
// CHECK: tile = [{{[0-9]+}}, {{[0-9][0-9]?}}, {{.*}} swap = true
func.func @few_rows(%a: memref<16x4096xf16>, %b: memref<4096x4096xf16>, %c: memref<16x4096xf16>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %b : memref<16x4096xf16>, memref<4096x4096xf16>) outs(%c : memref<16x4096xf16>)
  return
}

// One tile would leave the other SMs idle.
// CHECK-LABEL: @deep
// CHECK: {{split_k = ([2-9]|[0-9][0-9])|stream_k = [1-9]}}
func.func @deep(%a: memref<64x65536xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %a : memref<64x65536xf16>, memref<64x65536xf16>) outs(%c : memref<64x64xf16>)
  return
}

// Only the transpose of a column-major result has contiguous rows.
// CHECK-LABEL: @column_major
// CHECK: swap = true
func.func @column_major(%a: memref<8192x128xf16>, %c: memref<8192x8192xf16, strided<[1, 8192]>>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %a : memref<8192x128xf16>, memref<8192x128xf16>) outs(%c : memref<8192x8192xf16, strided<[1, 8192]>>)
  return
}

// CHECK-LABEL: @pinned_tile
// CHECK: tile = [64, 40, 32], warps = [4, 1],
func.func @pinned_tile(%a: memref<4096x4096xf16>, %b: memref<4096x4096xf16>, %c: memref<4096x4096xf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [64, 40, 32]>}
    ins(%a, %b : memref<4096x4096xf16>, memref<4096x4096xf16>) outs(%c : memref<4096x4096xf16>)
  return
}

// CHECK-LABEL: @pinned_others
// CHECK: tile = {{.*}}, roles = ping_pong, stages = 7, cluster = [1, 2], raster = 3, {{.*}} store = plain>
func.func @pinned_others(%a: memref<4096x4096xf16>, %b: memref<4096x4096xf16>, %c: memref<4096x4096xf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<roles = ping_pong, stages = 7, cluster = [1, 2], raster = 3, store = plain>}
    ins(%a, %b : memref<4096x4096xf16>, memref<4096x4096xf16>) outs(%c : memref<4096x4096xf16>)
  return
}

// CHECK-LABEL: @all_pinned
// CHECK: <instruction = wgmma, tile = [128, 256, 64], warps = [8, 1], roles = cooperative, stages = 4, cluster = [2, 1], raster = 8, swap = false, split_k = 1, stream_k = 0, load = tma, store = tma, swizzles = [128, 128, 128]>
func.func @all_pinned(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf16>) -> tensor<64x64xf16> {
  %y = tensorcore.gemm {schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 256, 64], warps = [8, 1], roles = cooperative, stages = 4, cluster = [2, 1], raster = 8, load = tma, store = tma, swizzles = [128, 128, 128]>}
    ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf16>) -> tensor<64x64xf16>
  return %y : tensor<64x64xf16>
}
