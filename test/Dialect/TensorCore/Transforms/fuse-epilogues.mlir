// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-fuse | FileCheck %s
// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-fuse=batch-invariant \
// RUN:   | FileCheck %s --check-prefix=INVARIANT

// The cost model knows M, so it decides nothing under batch-invariant.
// INVARIANT-NOT: tensorcore.neighbor
// INVARIANT-NOT: tensorcore.reduce
// INVARIANT: func.func @residual_before_norm
// INVARIANT: tensorcore.gemm {{.*}} extras

#all = affine_map<(m, h, p, j) -> (m, h, p, j)>
#half = affine_map<(m, h, p, j) -> (m, h, 0, j)>
#table = affine_map<(m, h, p, j) -> (m, j)>
#rotation = {indexing_maps = [#half, #half, #table, #all],
             iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
#same = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#binary = {indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}
!w = tensor<4096x1024xbf16>

// CHECK: affine_map<(d0, d1) -> (d1 mod 32)>
// CHECK-LABEL: @rope_of_one_row
// CHECK: tensorcore.gemm
// CHECK: tensorcore.neighbor %{{.*}} by 32
// CHECK-NOT: linalg.generic
func.func @rope_of_one_row(%x: tensor<1x1024xbf16>, %w: !w, %t: tensor<1x32xbf16>) -> tensor<1x64x2x32xbf16> {
  %0 = tensor.empty() : tensor<1x4096xbf16>
  %y = tensorcore.gemm {transpose_b} ins(%x, %w : tensor<1x1024xbf16>, !w) outs(%0 : tensor<1x4096xbf16>) -> tensor<1x4096xbf16>
  %heads = tensor.expand_shape %y [[0], [1, 2, 3]] output_shape [1, 64, 2, 32] : tensor<1x4096xbf16> into tensor<1x64x2x32xbf16>
  %low = tensor.extract_slice %heads[0, 0, 0, 0] [1, 64, 1, 32] [1, 1, 1, 1] : tensor<1x64x2x32xbf16> to tensor<1x64x1x32xbf16>
  %high = tensor.extract_slice %heads[0, 0, 1, 0] [1, 64, 1, 32] [1, 1, 1, 1] : tensor<1x64x2x32xbf16> to tensor<1x64x1x32xbf16>
  %1 = tensor.empty() : tensor<1x64x2x32xbf16>
  %r = linalg.generic #rotation ins(%low, %high, %t : tensor<1x64x1x32xbf16>, tensor<1x64x1x32xbf16>, tensor<1x32xbf16>) outs(%1 : tensor<1x64x2x32xbf16>) {
  ^bb0(%a: bf16, %b: bf16, %s: bf16, %old: bf16):
    %p = linalg.index 2 : index
    %zero = arith.constant 0 : index
    %first = arith.cmpi eq, %p, %zero : index
    %other = arith.select %first, %b, %a : bf16
    %turned = arith.mulf %other, %s : bf16
    linalg.yield %turned : bf16
  } -> tensor<1x64x2x32xbf16>
  return %r : tensor<1x64x2x32xbf16>
}

// This GEMM fills the card only by splitting K, which a neighbor rules out.
// CHECK-LABEL: @rope_of_few_tiles
// CHECK-NOT: tensorcore.neighbor
// CHECK: linalg.generic
func.func @rope_of_few_tiles(%x: tensor<16x65536xbf16>, %w: tensor<128x65536xbf16>, %t: tensor<16x32xbf16>) -> tensor<16x2x2x32xbf16> {
  %0 = tensor.empty() : tensor<16x128xbf16>
  %y = tensorcore.gemm {transpose_b} ins(%x, %w : tensor<16x65536xbf16>, tensor<128x65536xbf16>) outs(%0 : tensor<16x128xbf16>) -> tensor<16x128xbf16>
  %heads = tensor.expand_shape %y [[0], [1, 2, 3]] output_shape [16, 2, 2, 32] : tensor<16x128xbf16> into tensor<16x2x2x32xbf16>
  %low = tensor.extract_slice %heads[0, 0, 0, 0] [16, 2, 1, 32] [1, 1, 1, 1] : tensor<16x2x2x32xbf16> to tensor<16x2x1x32xbf16>
  %high = tensor.extract_slice %heads[0, 0, 1, 0] [16, 2, 1, 32] [1, 1, 1, 1] : tensor<16x2x2x32xbf16> to tensor<16x2x1x32xbf16>
  %1 = tensor.empty() : tensor<16x2x2x32xbf16>
  %r = linalg.generic #rotation ins(%low, %high, %t : tensor<16x2x1x32xbf16>, tensor<16x2x1x32xbf16>, tensor<16x32xbf16>) outs(%1 : tensor<16x2x2x32xbf16>) {
  ^bb0(%a: bf16, %b: bf16, %s: bf16, %old: bf16):
    %p = linalg.index 2 : index
    %zero = arith.constant 0 : index
    %first = arith.cmpi eq, %p, %zero : index
    %other = arith.select %first, %b, %a : bf16
    %turned = arith.mulf %other, %s : bf16
    linalg.yield %turned : bf16
  } -> tensor<16x2x2x32xbf16>
  return %r : tensor<16x2x2x32xbf16>
}

!x = tensor<1x1024xbf16>
!y = tensor<1x4096xbf16>
!wide = tensor<1x4096xf32>

// CHECK-LABEL: @residual_alone
// CHECK: tensorcore.gemm {{.*}} extras
// CHECK-NEXT: ^bb0(%[[ACC:[^:]*]]: f32
// CHECK-NOT: arith.truncf
// CHECK: arith.addf %[[ACC]],
func.func @residual_alone(%x: !x, %w: !w, %r: !y) -> !y {
  %0 = tensor.empty() : !y
  %y = tensorcore.gemm {transpose_b} ins(%x, %w : !x, !w) outs(%0 : !y) -> !y
  %sum = linalg.generic #binary ins(%y, %r : !y, !y) outs(%0 : !y) {
  ^bb0(%a: bf16, %b: bf16, %old: bf16):
    // This may contract, so the GEMM's own rounding goes.
    %first = arith.extf %a fastmath<contract> : bf16 to f32
    %second = arith.extf %b : bf16 to f32
    %both = arith.addf %first, %second : f32
    %narrow = arith.truncf %both : f32 to bf16
    linalg.yield %narrow : bf16
  } -> !y
  return %sum : !y
}

// The norm's kernel runs anyway, and reads the residual at no cost.
// CHECK-LABEL: @residual_before_norm
// CHECK-NOT: extras
// CHECK: return
!tokens = tensor<256x1024xbf16>
!sums = tensor<256x4096xf32>
func.func @residual_before_norm(%x: !tokens, %w: !w, %r: !sums) -> !sums {
  %0 = tensor.empty() : !sums
  %y = tensorcore.gemm {transpose_b} ins(%x, %w : !tokens, !w) outs(%0 : !sums) -> !sums
  %sum = linalg.add ins(%y, %r : !sums, !sums) outs(%0 : !sums) -> !sums
  %zeros = arith.constant dense<0.0> : tensor<256xf32>
  %total = linalg.reduce { arith.addf } ins(%sum : !sums) outs(%zeros : tensor<256xf32>) dimensions = [1]
  %normal = linalg.generic {indexing_maps = [#same, #row, #same], iterator_types = ["parallel", "parallel"]}
      ins(%sum, %total : !sums, tensor<256xf32>) outs(%0 : !sums) {
  ^bb0(%a: f32, %b: f32, %old: f32):
    %share = arith.divf %a, %b : f32
    linalg.yield %share : f32
  } -> !sums
  return %normal : !sums
}

// An index restricts no schedule, so any type fuses it.
// CHECK-LABEL: @triangle
// CHECK: tensorcore.gemm
// CHECK-COUNT-2: tensorcore.index
// CHECK-NOT: linalg.generic
func.func @triangle(%a: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = tensor.empty() : tensor<64x64xf32>
  %y = tensorcore.gemm ins(%a, %a : tensor<64x64xf32>, tensor<64x64xf32>) outs(%0 : tensor<64x64xf32>) -> tensor<64x64xf32>
  %lower = linalg.map ins(%y : tensor<64x64xf32>) outs(%0 : tensor<64x64xf32>) (%value: f32, %old: f32) {
    %m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %keep = arith.cmpi ule, %n, %m : index
    %zero = arith.constant 0.0 : f32
    %kept = arith.select %keep, %value, %zero : f32
    linalg.yield %kept : f32
  }
  return %lower : tensor<64x64xf32>
}
