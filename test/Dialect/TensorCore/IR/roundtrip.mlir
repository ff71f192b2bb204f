// RUN: tc-opt %s | tc-opt | FileCheck %s
// RUN: tc-opt %s --mlir-print-op-generic | tc-opt | FileCheck %s
// RUN: tc-opt %s --emit-bytecode | tc-opt | FileCheck %s

// CHECK-LABEL: @tensors
// CHECK: tensorcore.gemm {transpose_a, transpose_b} ins(%arg0, %arg1 : tensor<16x?xbf16>, tensor<8x16xbf16>) outs(%arg2 : tensor<?x8xf32>) -> tensor<?x8xf32>
func.func @tensors(%a: tensor<16x?xbf16>, %b: tensor<8x16xbf16>, %c: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %y = tensorcore.gemm {transpose_a, transpose_b}
    ins(%a, %b : tensor<16x?xbf16>, tensor<8x16xbf16>) outs(%c : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @memrefs
// CHECK: tensorcore.gemm ins({{.*}}) outs(%arg2 : memref<64x64xf16, strided<[80, 1], offset: 8>>){{$}}
func.func @memrefs(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16, strided<[80, 1], offset: 8>>) {
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16, strided<[80, 1], offset: 8>>)
  return
}

// CHECK-LABEL: @mode
// CHECK: #tensorcore.precision<medium>
func.func @mode(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<medium>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK-LABEL: @types
// CHECK: #tensorcore.precision<multiply = f16, accumulate = f32>
func.func @types(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f16, accumulate = f32>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK-LABEL: @any_order
// CHECK: #tensorcore.schedule<roles = ping_pong, store = plain>
func.func @any_order(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<store = plain, roles = ping_pong>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK-LABEL: @every_field
// CHECK: #tensorcore.schedule<instruction = wgmma, tile = [128, 256, 64], warps = [8, 1], roles = cooperative, stages = 4, cluster = [2, 1], raster = 8, load = tma, store = tma, swizzles = [128, 128, 128]>
func.func @every_field(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  tensorcore.gemm {schedule = #tensorcore.schedule<instruction = wgmma, tile = [128, 256, 64], warps = [8, 1], roles = cooperative, stages = 4, cluster = [2, 1], raster = 8, load = tma, store = tma, swizzles = [128, 128, 128]>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// CHECK: #tensorcore.target<chip = "sm_90a", sm_count = 114>
module attributes {tensorcore.target = #tensorcore.target<chip = "sm_90a", sm_count = 114>} {}
