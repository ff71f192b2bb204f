// RUN: tc-opt %s | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --mlir-print-op-generic | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --emit-bytecode | tc-opt --mlir-print-local-scope | FileCheck %s

!a = memref<8x8xf16>

// CHECK-LABEL: @broadcast
// CHECK: ins(%arg0, %arg1 : tensor<2x1x?x8xf16>, tensor<3x8x0xf16>) outs(%arg2 : tensor<5x2x3x?x0xf32>) -> tensor<5x2x3x?x0xf32>
func.func @broadcast(%a: tensor<2x1x?x8xf16>, %b: tensor<3x8x0xf16>, %c: tensor<5x2x3x?x0xf32>) {
  %y = tensorcore.gemm ins(%a, %b : tensor<2x1x?x8xf16>, tensor<3x8x0xf16>)
    outs(%c : tensor<5x2x3x?x0xf32>) -> tensor<5x2x3x?x0xf32>
  return
}

// CHECK-LABEL: @alpha_and_beta
// CHECK-NEXT: xf16>) alpha(%arg2){{$}}
// CHECK-NEXT: xf16>) beta(%arg3){{$}}
// CHECK-NEXT: xf16>) alpha(%arg2) beta(%arg3){{$}}
func.func @alpha_and_beta(%a: !a, %c: !a, %alpha: f32, %beta: f32) {
  tensorcore.gemm ins(%a, %a : !a, !a) outs(%c : !a) alpha(%alpha)
  tensorcore.gemm ins(%a, %a : !a, !a) outs(%c : !a) beta(%beta)
  tensorcore.gemm ins(%a, %a : !a, !a) outs(%c : !a) alpha(%alpha) beta(%beta)
  return
}

// CHECK-LABEL: @epilogue
// CHECK-NEXT: extras(%arg2, %arg3 : memref<8xi1>, memref<f16>) maps [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> ()>] epilogue {
// CHECK-NEXT: ^bb0(%{{.*}}: f32, %[[KEEP:.*]]: i1, %[[FILL:.*]]: f16, %[[OLD:.*]]: f16):
// CHECK-NEXT: %[[Y:.*]] = arith.select %[[KEEP]], %[[OLD]], %[[FILL]]
// CHECK-NEXT: tensorcore.yield %[[Y]] : f16
func.func @epilogue(%a: !a, %c: !a, %mask: memref<8xi1>, %scalar: memref<f16>) {
  tensorcore.gemm ins(%a, %a : !a, !a) outs(%c : !a)
    extras(%mask, %scalar : memref<8xi1>, memref<f16>)
    maps [affine_map<(m, n) -> (m)>, affine_map<(m, n) -> ()>]
    epilogue {
    ^bb0(%acc: f32, %keep: i1, %fill: f16, %old: f16):
      %y = arith.select %keep, %old, %fill : f16
      tensorcore.yield %y : f16
    }
  return
}

// CHECK-LABEL: @grouped
// CHECK-NEXT: tensorcore.grouped_gemm {transpose_b} ins(%arg0, %arg1, %arg2 : tensor<?x8xbf16>, tensor<4x2x8xbf16>, tensor<?xi32>) outs(%arg3 : tensor<?x2xf32>) alpha(%arg4) epilogue {
// CHECK: } -> tensor<?x2xf32>
func.func @grouped(%a: tensor<?x8xbf16>, %b: tensor<4x2x8xbf16>, %g: tensor<?xi32>, %c: tensor<?x2xf32>, %alpha: f32) {
  %y = tensorcore.grouped_gemm {transpose_b}
    ins(%a, %b, %g : tensor<?x8xbf16>, tensor<4x2x8xbf16>, tensor<?xi32>)
    outs(%c : tensor<?x2xf32>) alpha(%alpha) epilogue {
    ^bb0(%acc: f32, %old: f32):
      tensorcore.yield %acc : f32
    } -> tensor<?x2xf32>
  return
}

// CHECK-LABEL: @attributes
// CHECK-NEXT: bounds = #tensorcore.bounds<batch = [1, 1], m = [0, 16], k = [8, 8]>
// CHECK-SAME: schedule = #tensorcore.schedule<swap = true, split_k = 2, stream_k = 0, load = gather, repack = none>
func.func @attributes(%a: !a, %c: !a) {
  tensorcore.gemm {
      bounds = #tensorcore.bounds<m = [0, 16], k = [8, 8], batch = [1, 1]>,
      schedule = #tensorcore.schedule<swap = true, split_k = 2, stream_k = 0, load = gather, repack = none>}
    ins(%a, %a : !a, !a) outs(%c : !a)
  return
}

// CHECK: {tensorcore.ranges = [#tensorcore.range<dim = 1, min = 0, max = 7>, #tensorcore.range<dim = 0, min = 3, max = 3>]}
func.func private @ranges(memref<?x?xf16> {tensorcore.ranges = [
    #tensorcore.range<dim = 1, min = 0, max = 7>, #tensorcore.range<max = 3, min = 3, dim = 0>]})
