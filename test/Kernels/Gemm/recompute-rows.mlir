// DEFINE: %{prepare} = tc-opt %s --tensorcore-set-target=chip=sm_90a \
// DEFINE:   --tensorcore-resolve-precision --tensorcore-fuse-rows
// RUN: %{prepare} --tensorcore-recompute-rows | FileCheck %s
// RUN: %{prepare} --tensorcore-recompute-rows=batch-invariant | not grep tc_host.recomputed

!x = memref<1x1024xf16>
!w = memref<1024x1024xf16>
#both = affine_map<(m, k) -> (m, k)>
#row = affine_map<(m, k) -> (m)>

// The norm and the GEMM become one launch.
// CHECK-LABEL: @norm
// CHECK: tc_host.recomputed
// CHECK-NEXT: tc_host.fused
// CHECK: tensorcore.gemm
func.func @norm(%x: !x, %w: !w, %y: !x) {
  %zero = arith.constant 0.0 : f32
  %sum = memref.alloc() : memref<1xf32>
  %a = memref.alloc() : !x
  linalg.fill ins(%zero : f32) outs(%sum : memref<1xf32>)
  linalg.reduce ins(%x : !x) outs(%sum : memref<1xf32>) dimensions = [1] (%in: f16, %old: f32) {
    %wide = arith.extf %in : f16 to f32
    %new = arith.addf %wide, %old : f32
    linalg.yield %new : f32
  }
  linalg.generic {indexing_maps = [#both, #row, #both], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sum : !x, memref<1xf32>) outs(%a : !x) {
  ^bb0(%in: f16, %total: f32, %old: f16):
    %narrow = arith.truncf %total : f32 to f16
    %share = arith.mulf %in, %narrow : f16
    linalg.yield %share : f16
  }
  tensorcore.gemm {transpose_b} ins(%a, %w : !x, !w) outs(%y : !x)
  return
}

// One block would overwrite the input that another has yet to read.
// CHECK-LABEL: @overwritten
// CHECK-NOT: tc_host.recomputed
func.func @overwritten(%x: !x, %w: !w, %y: !x) {
  %zero = arith.constant 0.0 : f32
  %sum = memref.alloc() : memref<1xf32>
  %a = memref.alloc() : !x
  linalg.fill ins(%zero : f32) outs(%sum : memref<1xf32>)
  linalg.reduce ins(%x : !x) outs(%sum : memref<1xf32>) dimensions = [1] (%in: f16, %old: f32) {
    %wide = arith.extf %in : f16 to f32
    %new = arith.addf %wide, %old : f32
    linalg.yield %new : f32
  }
  linalg.generic {indexing_maps = [#both, #row, #both], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sum : !x, memref<1xf32>) outs(%a : !x) {
  ^bb0(%in: f16, %total: f32, %old: f16):
    %narrow = arith.truncf %total : f32 to f16
    %share = arith.mulf %in, %narrow : f16
    linalg.yield %share : f16
  }
  tensorcore.gemm {transpose_b} ins(%a, %w : !x, !w) outs(%x : !x)
  return
}
