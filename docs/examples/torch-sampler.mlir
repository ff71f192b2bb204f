#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @sampler(%arg0: tensor<4x100xf16>) -> (tensor<4xi64>, tensor<100xf32>) {
    %cst = arith.constant dense<1.000000e+00> : tensor<4x1xf32>
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<100xf32>
    %cst_1 = arith.constant 0.000000e+00 : f32
    %c0_i64 = arith.constant 0 : i64
    %cst_2 = arith.constant 0xFF800000 : f32
    %c8 = arith.constant 8 : index
    %cst_3 = arith.constant 5.000000e-01 : f64
    %0 = tensor.empty() : tensor<4x100xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<4x100xf16>) outs(%0 : tensor<4x100xf32>) {
    ^bb0(%in: f16, %out: f32):
      %27 = arith.extf %in : f16 to f32
      linalg.yield %27 : f32
    } -> tensor<4x100xf32>
    %2 = tensor.empty() : tensor<4x100xi64>
    %3 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} outs(%2 : tensor<4x100xi64>) {
    ^bb0(%out: i64):
      %27 = linalg.index 1 : index
      %28 = arith.index_cast %27 : index to i64
      linalg.yield %28 : i64
    } -> tensor<4x100xi64>
    %4:2 = tm_tensor.sort dimension(1) outs(%1, %3 : tensor<4x100xf32>, tensor<4x100xi64>) {
    ^bb0(%arg1: f32, %arg2: f32, %arg3: i64, %arg4: i64):
      %27 = arith.cmpf oge, %arg1, %arg2 : f32
      tm_tensor.yield %27 : i1
    } -> tensor<4x100xf32>, tensor<4x100xi64>
    %extracted_slice = tensor.extract_slice %4#0[0, 0] [4, 8] [1, 1] : tensor<4x100xf32> to tensor<4x8xf32>
    %extracted_slice_4 = tensor.extract_slice %4#1[0, 0] [4, 8] [1, 1] : tensor<4x100xi64> to tensor<4x8xi64>
    %5 = tensor.empty() : tensor<4xi64>
    %6 = linalg.fill ins(%c0_i64 : i64) outs(%5 : tensor<4xi64>) -> tensor<4xi64>
    %7 = tensor.empty() : tensor<4xf32>
    %8 = linalg.fill ins(%cst_2 : f32) outs(%7 : tensor<4xf32>) -> tensor<4xf32>
    %9:2 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "reduction"]} ins(%extracted_slice : tensor<4x8xf32>) outs(%8, %6 : tensor<4xf32>, tensor<4xi64>) {
    ^bb0(%in: f32, %out: f32, %out_5: i64):
      %27 = linalg.index 1 : index
      %28 = arith.index_cast %27 : index to i64
      %29 = arith.maximumf %in, %out : f32
      %30 = arith.cmpf ogt, %in, %out : f32
      %31 = arith.select %30, %28, %out_5 : i64
      linalg.yield %29, %31 : f32, i64
    } -> (tensor<4xf32>, tensor<4xi64>)
    %expanded = tensor.expand_shape %9#0 [[0, 1]] output_shape [4, 1] : tensor<4xf32> into tensor<4x1xf32>
    %10 = tensor.empty() : tensor<4x8xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice, %expanded : tensor<4x8xf32>, tensor<4x1xf32>) outs(%10 : tensor<4x8xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %27 = arith.subf %in, %in_5 : f32
      linalg.yield %27 : f32
    } -> tensor<4x8xf32>
    %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<4x8xf32>) outs(%10 : tensor<4x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %27 = math.exp %in : f32
      linalg.yield %27 : f32
    } -> tensor<4x8xf32>
    %13 = tensor.empty() : tensor<4x1xf32>
    %14 = linalg.fill ins(%cst_1 : f32) outs(%13 : tensor<4x1xf32>) -> tensor<4x1xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map2], iterator_types = ["parallel", "reduction"]} ins(%12 : tensor<4x8xf32>) outs(%14 : tensor<4x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %27 = arith.addf %in, %out : f32
      linalg.yield %27 : f32
    } -> tensor<4x1xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%12, %15 : tensor<4x8xf32>, tensor<4x1xf32>) outs(%10 : tensor<4x8xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %27 = arith.divf %in, %in_5 : f32
      linalg.yield %27 : f32
    } -> tensor<4x8xf32>
    %17 = linalg.fill ins(%cst_1 : f32) outs(%10 : tensor<4x8xf32>) -> tensor<4x8xf32>
    %18 = linalg.fill ins(%cst_1 : f32) outs(%7 : tensor<4xf32>) -> tensor<4xf32>
    %19:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%16 : tensor<4x8xf32>) outs(%17, %18 : tensor<4x8xf32>, tensor<4xf32>) {
    ^bb0(%arg1: f32, %arg2: f32):
      %27 = arith.addf %arg1, %arg2 : f32
      tm_tensor.yield %27 : f32
    } -> tensor<4x8xf32>, tensor<4xf32>
    %20 = tensor.empty() : tensor<4x8xi1>
    %21 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%19#0 : tensor<4x8xf32>) outs(%20 : tensor<4x8xi1>) {
    ^bb0(%in: f32, %out: i1):
      %27 = arith.extf %in : f32 to f64
      %28 = arith.cmpf olt, %27, %cst_3 : f64
      linalg.yield %28 : i1
    } -> tensor<4x8xi1>
    %22 = tensor.empty() : tensor<4x1xi64>
    %23 = linalg.fill ins(%c0_i64 : i64) outs(%22 : tensor<4x1xi64>) -> tensor<4x1xi64>
    %24 = linalg.generic {indexing_maps = [#map, #map2], iterator_types = ["parallel", "reduction"]} ins(%21 : tensor<4x8xi1>) outs(%23 : tensor<4x1xi64>) {
    ^bb0(%in: i1, %out: i64):
      %27 = arith.extui %in : i1 to i64
      %28 = arith.addi %27, %out : i64
      linalg.yield %28 : i64
    } -> tensor<4x1xi64>
    %25 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%24 : tensor<4x1xi64>) outs(%23 : tensor<4x1xi64>) {
    ^bb0(%in: i64, %out: i64):
      %27 = linalg.index 0 : index
      %28 = arith.index_cast %in : i64 to index
      %29 = arith.cmpi slt, %28, %c8 : index
      cf.assert %29, "index must be smaller than dim size"
      %30 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %30, "index must be larger or equal to 0"
      %extracted = tensor.extract %extracted_slice_4[%27, %28] : tensor<4x8xi64>
      linalg.yield %extracted : i64
    } -> tensor<4x1xi64>
    %collapsed = tensor.collapse_shape %25 [[0, 1]] : tensor<4x1xi64> into tensor<4xi64>
    %26 = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false) ins(%cst, %25 : tensor<4x1xf32>, tensor<4x1xi64>) outs(%cst_0 : tensor<100xf32>) {
    ^bb0(%arg1: f32, %arg2: f32):
      %27 = arith.addf %arg2, %arg1 : f32
      tm_tensor.yield %27 : f32
    } -> tensor<100xf32>
    return %collapsed, %26 : tensor<4xi64>, tensor<100xf32>
  }
}
