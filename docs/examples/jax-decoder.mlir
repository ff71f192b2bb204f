#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<() -> ()>
module @jit_decoder {
  func.func public @main(%arg0: tensor<8x32xf16>, %arg1: tensor<3x32x32xf16>, %arg2: tensor<8x20x32xf16>, %arg3: tensor<i32>) -> (tensor<8x32xf16>, tensor<8x20x32xf16>) {
    %c19 = arith.constant 19 : index
    %c20_i32 = arith.constant 20 : i32
    %cst = arith.constant 0.000000e+00 : f16
    %c2 = arith.constant 2 : index
    %c0 = arith.constant 0 : index
    %c0_i32 = arith.constant 0 : i32
    %c3_i32 = arith.constant 3 : i32
    %c1_i32 = arith.constant 1 : i32
    %0 = scf.for %arg4 = %c0_i32 to %c3_i32 step %c1_i32 iter_args(%arg5 = %arg0) -> (tensor<8x32xf16>)  : i32 {
      %12 = arith.index_cast %arg4 : i32 to index
      %13 = arith.maxsi %12, %c0 : index
      %14 = arith.minsi %13, %c2 : index
      %extracted_slice = tensor.extract_slice %arg1[%14, 0, 0] [1, 32, 32] [1, 1, 1] : tensor<3x32x32xf16> to tensor<1x32x32xf16>
      %collapsed = tensor.collapse_shape %extracted_slice [[0, 1], [2]] : tensor<1x32x32xf16> into tensor<32x32xf16>
      %15 = tensor.empty() : tensor<8x32xf16>
      %16 = linalg.fill ins(%cst : f16) outs(%15 : tensor<8x32xf16>) -> tensor<8x32xf16>
      %17 = linalg.matmul ins(%arg5, %collapsed : tensor<8x32xf16>, tensor<32x32xf16>) outs(%16 : tensor<8x32xf16>) -> tensor<8x32xf16>
      %18 = tensor.empty() : tensor<8x32xf16>
      %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%17 : tensor<8x32xf16>) outs(%18 : tensor<8x32xf16>) {
      ^bb0(%in: f16, %out: f16):
        %22 = arith.maximumf %in, %cst : f16
        linalg.yield %22 : f16
      } -> tensor<8x32xf16>
      %20 = tensor.empty() : tensor<8x32xf16>
      %21 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg5, %19 : tensor<8x32xf16>, tensor<8x32xf16>) outs(%20 : tensor<8x32xf16>) {
      ^bb0(%in: f16, %in_0: f16, %out: f16):
        %22 = arith.addf %in, %in_0 : f16
        linalg.yield %22 : f16
      } -> tensor<8x32xf16>
      scf.yield %21 : tensor<8x32xf16>
    }
    %1 = tensor.empty() : tensor<8x1x32xf16>
    %2 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%0 : tensor<8x32xf16>) outs(%1 : tensor<8x1x32xf16>) {
    ^bb0(%in: f16, %out: f16):
      linalg.yield %in : f16
    } -> tensor<8x1x32xf16>
    %3 = tensor.empty() : tensor<i1>
    %4 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = []} ins(%arg3 : tensor<i32>) outs(%3 : tensor<i1>) {
    ^bb0(%in: i32, %out: i1):
      %12 = arith.cmpi slt, %in, %c0_i32 : i32
      linalg.yield %12 : i1
    } -> tensor<i1>
    %5 = tensor.empty() : tensor<i32>
    %6 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = []} ins(%arg3 : tensor<i32>) outs(%5 : tensor<i32>) {
    ^bb0(%in: i32, %out: i32):
      %12 = arith.addi %in, %c20_i32 : i32
      linalg.yield %12 : i32
    } -> tensor<i32>
    %7 = tensor.empty() : tensor<i32>
    %8 = linalg.generic {indexing_maps = [#map3, #map3, #map3, #map3], iterator_types = []} ins(%4, %6, %arg3 : tensor<i1>, tensor<i32>, tensor<i32>) outs(%7 : tensor<i32>) {
    ^bb0(%in: i1, %in_0: i32, %in_1: i32, %out: i32):
      %12 = arith.select %in, %in_0, %in_1 : i32
      linalg.yield %12 : i32
    } -> tensor<i32>
    %extracted = tensor.extract %8[] : tensor<i32>
    %9 = arith.index_cast %extracted : i32 to index
    %10 = arith.maxsi %9, %c0 : index
    %11 = arith.minsi %10, %c19 : index
    %inserted_slice = tensor.insert_slice %2 into %arg2[0, %11, 0] [8, 1, 32] [1, 1, 1] : tensor<8x1x32xf16> into tensor<8x20x32xf16>
    return %0, %inserted_slice : tensor<8x32xf16>, tensor<8x20x32xf16>
  }
}
