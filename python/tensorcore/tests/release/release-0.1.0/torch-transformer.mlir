#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0) -> (d0)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1) -> (d1)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @transformer(%arg0: tensor<2x24x16xf16>) -> tensor<2x24x16xf16> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant 0xFF800000 : f32
    %cst_2 = arith.constant 1.000000e+00 : f16
    %cst_3 = arith.constant 2.000000e+00 : f16
    %cst_4 = arith.constant 5.000000e-01 : f16
    %cst_5 = arith.constant dense_resource<torch_tensor_16_torch.float16_5> : tensor<16xf16>
    %cst_6 = arith.constant dense_resource<torch_tensor_16_32_torch.float16> : tensor<16x32xf16>
    %cst_7 = arith.constant dense_resource<torch_tensor_32_torch.float16> : tensor<32xf16>
    %cst_8 = arith.constant dense_resource<torch_tensor_32_16_torch.float16> : tensor<32x16xf16>
    %cst_9 = arith.constant dense_resource<torch_tensor_16_torch.float16_4> : tensor<16xf16>
    %cst_10 = arith.constant dense_resource<torch_tensor_16_torch.float16_3> : tensor<16xf16>
    %cst_11 = arith.constant dense_resource<torch_tensor_16_torch.float16_2> : tensor<16xf16>
    %cst_12 = arith.constant dense_resource<torch_tensor_16_16_torch.float16> : tensor<16x16xf16>
    %cst_13 = arith.constant 0.35355339059327379 : f64
    %cst_14 = arith.constant dense_resource<torch_tensor_48_torch.float16> : tensor<48xf16>
    %cst_15 = arith.constant dense_resource<torch_tensor_48_16_torch.float16> : tensor<48x16xf16>
    %cst_16 = arith.constant dense_resource<torch_tensor_16_torch.float16_1> : tensor<16xf16>
    %cst_17 = arith.constant dense_resource<torch_tensor_16_torch.float16> : tensor<16xf16>
    %cst_18 = arith.constant 1.000000e-05 : f64
    %cst_19 = arith.constant 1.600000e+01 : f64
    %cst_20 = arith.constant 1.600000e+01 : f32
    %0 = tensor.empty() : tensor<2x24x16xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x24x16xf16>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<2x24x16xf32>
    %2 = tensor.empty() : tensor<2x24x16xf64>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<2x24x16xf32>) outs(%2 : tensor<2x24x16xf64>) {
    ^bb0(%in: f32, %out: f64):
      %124 = arith.extf %in : f32 to f64
      linalg.yield %124 : f64
    } -> tensor<2x24x16xf64>
    %4 = tensor.empty() : tensor<2x24x1xf64>
    %5 = linalg.fill ins(%cst : f64) outs(%4 : tensor<2x24x1xf64>) -> tensor<2x24x1xf64>
    %6 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%3 : tensor<2x24x16xf64>) outs(%5 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.addf %in, %out : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6 : tensor<2x24x1xf64>) outs(%4 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.divf %in, %cst_19 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %8 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3, %7 : tensor<2x24x16xf64>, tensor<2x24x1xf64>) outs(%2 : tensor<2x24x16xf64>) {
    ^bb0(%in: f64, %in_46: f64, %out: f64):
      %124 = arith.subf %in, %in_46 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x16xf64>
    %9 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8, %8 : tensor<2x24x16xf64>, tensor<2x24x16xf64>) outs(%2 : tensor<2x24x16xf64>) {
    ^bb0(%in: f64, %in_46: f64, %out: f64):
      %124 = arith.mulf %in, %in_46 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x16xf64>
    %10 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%9 : tensor<2x24x16xf64>) outs(%5 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.addf %in, %out : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%10 : tensor<2x24x1xf64>) outs(%4 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.divf %in, %cst_19 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %12 = tensor.empty() : tensor<2x24x1xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11 : tensor<2x24x1xf64>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %124 = arith.truncf %in : f64 to f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %14 = linalg.fill ins(%cst_0 : f32) outs(%12 : tensor<2x24x1xf32>) -> tensor<2x24x1xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%1 : tensor<2x24x16xf32>) outs(%14 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = arith.addf %in, %out : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%15 : tensor<2x24x1xf32>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = arith.divf %in, %cst_20 : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13 : tensor<2x24x1xf32>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = arith.truncf %cst_18 : f64 to f32
      %125 = arith.addf %in, %124 : f32
      linalg.yield %125 : f32
    } -> tensor<2x24x1xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%17 : tensor<2x24x1xf32>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = math.rsqrt %in : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %16 : tensor<2x24x16xf32>, tensor<2x24x1xf32>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.subf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x16xf32>
    %20 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%19, %18 : tensor<2x24x16xf32>, tensor<2x24x1xf32>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.mulf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x16xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%20, %cst_17 : tensor<2x24x16xf32>, tensor<16xf16>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f16, %out: f32):
      %124 = arith.extf %in_46 : f16 to f32
      %125 = arith.mulf %in, %124 : f32
      linalg.yield %125 : f32
    } -> tensor<2x24x16xf32>
    %22 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%21, %cst_16 : tensor<2x24x16xf32>, tensor<16xf16>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f16, %out: f32):
      %124 = arith.extf %in_46 : f16 to f32
      %125 = arith.addf %in, %124 : f32
      linalg.yield %125 : f32
    } -> tensor<2x24x16xf32>
    %23 = tensor.empty() : tensor<2x24x16xf16>
    %24 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%22 : tensor<2x24x16xf32>) outs(%23 : tensor<2x24x16xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<2x24x16xf16>
    %collapsed = tensor.collapse_shape %24 [[0, 1], [2]] : tensor<2x24x16xf16> into tensor<48x16xf16>
    %25 = tensor.empty() : tensor<16x48xf16>
    %transposed = linalg.transpose ins(%cst_15 : tensor<48x16xf16>) outs(%25 : tensor<16x48xf16>) permutation = [1, 0] 
    %26 = tensor.empty() : tensor<48xf32>
    %27 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel"]} ins(%cst_14 : tensor<48xf16>) outs(%26 : tensor<48xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<48xf32>
    %28 = tensor.empty() : tensor<48x16xf32>
    %29 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%collapsed : tensor<48x16xf16>) outs(%28 : tensor<48x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<48x16xf32>
    %30 = tensor.empty() : tensor<16x48xf32>
    %31 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%transposed : tensor<16x48xf16>) outs(%30 : tensor<16x48xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<16x48xf32>
    %32 = tensor.empty() : tensor<48x48xf32>
    %33 = linalg.fill ins(%cst_0 : f32) outs(%32 : tensor<48x48xf32>) -> tensor<48x48xf32>
    %34 = linalg.matmul ins(%29, %31 : tensor<48x16xf32>, tensor<16x48xf32>) outs(%33 : tensor<48x48xf32>) -> tensor<48x48xf32>
    %35 = linalg.generic {indexing_maps = [#map5, #map4], iterator_types = ["parallel", "parallel"]} ins(%27 : tensor<48xf32>) outs(%32 : tensor<48x48xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<48x48xf32>
    %36 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%34, %35 : tensor<48x48xf32>, tensor<48x48xf32>) outs(%32 : tensor<48x48xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.addf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<48x48xf32>
    %37 = tensor.empty() : tensor<48x48xf16>
    %38 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%36 : tensor<48x48xf32>) outs(%37 : tensor<48x48xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<48x48xf16>
    %expanded = tensor.expand_shape %38 [[0, 1], [2]] output_shape [2, 24, 48] : tensor<48x48xf16> into tensor<2x24x48xf16>
    %extracted_slice = tensor.extract_slice %expanded[0, 0, 0] [2, 24, 16] [1, 1, 1] : tensor<2x24x48xf16> to tensor<2x24x16xf16>
    %extracted_slice_21 = tensor.extract_slice %expanded[0, 0, 16] [2, 24, 16] [1, 1, 1] : tensor<2x24x48xf16> to tensor<2x24x16xf16>
    %extracted_slice_22 = tensor.extract_slice %expanded[0, 0, 32] [2, 24, 16] [1, 1, 1] : tensor<2x24x48xf16> to tensor<2x24x16xf16>
    %expanded_23 = tensor.expand_shape %extracted_slice [[0], [1], [2, 3]] output_shape [2, 24, 2, 8] : tensor<2x24x16xf16> into tensor<2x24x2x8xf16>
    %39 = tensor.empty() : tensor<2x2x24x8xf16>
    %transposed_24 = linalg.transpose ins(%expanded_23 : tensor<2x24x2x8xf16>) outs(%39 : tensor<2x2x24x8xf16>) permutation = [0, 2, 1, 3] 
    %expanded_25 = tensor.expand_shape %extracted_slice_21 [[0], [1], [2, 3]] output_shape [2, 24, 2, 8] : tensor<2x24x16xf16> into tensor<2x24x2x8xf16>
    %expanded_26 = tensor.expand_shape %extracted_slice_22 [[0], [1], [2, 3]] output_shape [2, 24, 2, 8] : tensor<2x24x16xf16> into tensor<2x24x2x8xf16>
    %transposed_27 = linalg.transpose ins(%expanded_26 : tensor<2x24x2x8xf16>) outs(%39 : tensor<2x2x24x8xf16>) permutation = [0, 2, 1, 3] 
    %40 = tensor.empty() : tensor<2x2x8x24xf16>
    %transposed_28 = linalg.transpose ins(%expanded_25 : tensor<2x24x2x8xf16>) outs(%40 : tensor<2x2x8x24xf16>) permutation = [0, 2, 3, 1] 
    %collapsed_29 = tensor.collapse_shape %transposed_24 [[0, 1], [2], [3]] : tensor<2x2x24x8xf16> into tensor<4x24x8xf16>
    %collapsed_30 = tensor.collapse_shape %transposed_28 [[0, 1], [2], [3]] : tensor<2x2x8x24xf16> into tensor<4x8x24xf16>
    %41 = tensor.empty() : tensor<4x24x24xf32>
    %42 = linalg.fill ins(%cst_0 : f32) outs(%41 : tensor<4x24x24xf32>) -> tensor<4x24x24xf32>
    %43 = linalg.batch_matmul ins(%collapsed_29, %collapsed_30 : tensor<4x24x8xf16>, tensor<4x8x24xf16>) outs(%42 : tensor<4x24x24xf32>) -> tensor<4x24x24xf32>
    %44 = tensor.empty() : tensor<4x24x24xf16>
    %45 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%43 : tensor<4x24x24xf32>) outs(%44 : tensor<4x24x24xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<4x24x24xf16>
    %expanded_31 = tensor.expand_shape %45 [[0, 1], [2], [3]] output_shape [2, 2, 24, 24] : tensor<4x24x24xf16> into tensor<2x2x24x24xf16>
    %46 = tensor.empty() : tensor<2x2x24x24xf16>
    %47 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_31 : tensor<2x2x24x24xf16>) outs(%46 : tensor<2x2x24x24xf16>) {
    ^bb0(%in: f16, %out: f16):
      %124 = arith.truncf %cst_13 : f64 to f16
      %125 = arith.mulf %in, %124 : f16
      linalg.yield %125 : f16
    } -> tensor<2x2x24x24xf16>
    %48 = tensor.empty() : tensor<2x2x24x24xf32>
    %49 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%47 : tensor<2x2x24x24xf16>) outs(%48 : tensor<2x2x24x24xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<2x2x24x24xf32>
    %50 = tensor.empty() : tensor<2x2x24xi64>
    %51 = linalg.fill ins(%c0_i64 : i64) outs(%50 : tensor<2x2x24xi64>) -> tensor<2x2x24xi64>
    %52 = tensor.empty() : tensor<2x2x24xf32>
    %53 = linalg.fill ins(%cst_1 : f32) outs(%52 : tensor<2x2x24xf32>) -> tensor<2x2x24xf32>
    %54:2 = linalg.generic {indexing_maps = [#map6, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%49 : tensor<2x2x24x24xf32>) outs(%53, %51 : tensor<2x2x24xf32>, tensor<2x2x24xi64>) {
    ^bb0(%in: f32, %out: f32, %out_46: i64):
      %124 = linalg.index 3 : index
      %125 = arith.index_cast %124 : index to i64
      %126 = arith.maximumf %in, %out : f32
      %127 = arith.cmpf ogt, %in, %out : f32
      %128 = arith.select %127, %125, %out_46 : i64
      linalg.yield %126, %128 : f32, i64
    } -> (tensor<2x2x24xf32>, tensor<2x2x24xi64>)
    %expanded_32 = tensor.expand_shape %54#0 [[0], [1], [2, 3]] output_shape [2, 2, 24, 1] : tensor<2x2x24xf32> into tensor<2x2x24x1xf32>
    %55 = linalg.generic {indexing_maps = [#map6, #map8, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%49, %expanded_32 : tensor<2x2x24x24xf32>, tensor<2x2x24x1xf32>) outs(%48 : tensor<2x2x24x24xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.subf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<2x2x24x24xf32>
    %56 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%55 : tensor<2x2x24x24xf32>) outs(%48 : tensor<2x2x24x24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = math.exp %in : f32
      linalg.yield %124 : f32
    } -> tensor<2x2x24x24xf32>
    %57 = tensor.empty() : tensor<2x2x24x1xf32>
    %58 = linalg.fill ins(%cst_0 : f32) outs(%57 : tensor<2x2x24x1xf32>) -> tensor<2x2x24x1xf32>
    %59 = linalg.generic {indexing_maps = [#map6, #map8], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%56 : tensor<2x2x24x24xf32>) outs(%58 : tensor<2x2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = arith.addf %in, %out : f32
      linalg.yield %124 : f32
    } -> tensor<2x2x24x1xf32>
    %60 = linalg.generic {indexing_maps = [#map6, #map8, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%56, %59 : tensor<2x2x24x24xf32>, tensor<2x2x24x1xf32>) outs(%48 : tensor<2x2x24x24xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.divf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<2x2x24x24xf32>
    %61 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%60 : tensor<2x2x24x24xf32>) outs(%46 : tensor<2x2x24x24xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<2x2x24x24xf16>
    %collapsed_33 = tensor.collapse_shape %61 [[0, 1], [2], [3]] : tensor<2x2x24x24xf16> into tensor<4x24x24xf16>
    %collapsed_34 = tensor.collapse_shape %transposed_27 [[0, 1], [2], [3]] : tensor<2x2x24x8xf16> into tensor<4x24x8xf16>
    %62 = tensor.empty() : tensor<4x24x8xf32>
    %63 = linalg.fill ins(%cst_0 : f32) outs(%62 : tensor<4x24x8xf32>) -> tensor<4x24x8xf32>
    %64 = linalg.batch_matmul ins(%collapsed_33, %collapsed_34 : tensor<4x24x24xf16>, tensor<4x24x8xf16>) outs(%63 : tensor<4x24x8xf32>) -> tensor<4x24x8xf32>
    %65 = tensor.empty() : tensor<4x24x8xf16>
    %66 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%64 : tensor<4x24x8xf32>) outs(%65 : tensor<4x24x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<4x24x8xf16>
    %expanded_35 = tensor.expand_shape %66 [[0, 1], [2], [3]] output_shape [2, 2, 24, 8] : tensor<4x24x8xf16> into tensor<2x2x24x8xf16>
    %67 = tensor.empty() : tensor<2x24x2x8xf16>
    %transposed_36 = linalg.transpose ins(%expanded_35 : tensor<2x2x24x8xf16>) outs(%67 : tensor<2x24x2x8xf16>) permutation = [0, 2, 1, 3] 
    %collapsed_37 = tensor.collapse_shape %transposed_36 [[0, 1], [2, 3]] : tensor<2x24x2x8xf16> into tensor<48x16xf16>
    %68 = tensor.empty() : tensor<16x16xf16>
    %transposed_38 = linalg.transpose ins(%cst_12 : tensor<16x16xf16>) outs(%68 : tensor<16x16xf16>) permutation = [1, 0] 
    %69 = tensor.empty() : tensor<16xf32>
    %70 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel"]} ins(%cst_11 : tensor<16xf16>) outs(%69 : tensor<16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<16xf32>
    %71 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%collapsed_37 : tensor<48x16xf16>) outs(%28 : tensor<48x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<48x16xf32>
    %72 = tensor.empty() : tensor<16x16xf32>
    %73 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%transposed_38 : tensor<16x16xf16>) outs(%72 : tensor<16x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<16x16xf32>
    %74 = linalg.fill ins(%cst_0 : f32) outs(%28 : tensor<48x16xf32>) -> tensor<48x16xf32>
    %75 = linalg.matmul ins(%71, %73 : tensor<48x16xf32>, tensor<16x16xf32>) outs(%74 : tensor<48x16xf32>) -> tensor<48x16xf32>
    %76 = linalg.generic {indexing_maps = [#map5, #map4], iterator_types = ["parallel", "parallel"]} ins(%70 : tensor<16xf32>) outs(%28 : tensor<48x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<48x16xf32>
    %77 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%75, %76 : tensor<48x16xf32>, tensor<48x16xf32>) outs(%28 : tensor<48x16xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.addf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<48x16xf32>
    %78 = tensor.empty() : tensor<48x16xf16>
    %79 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%77 : tensor<48x16xf32>) outs(%78 : tensor<48x16xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<48x16xf16>
    %expanded_39 = tensor.expand_shape %79 [[0, 1], [2]] output_shape [2, 24, 16] : tensor<48x16xf16> into tensor<2x24x16xf16>
    %80 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %expanded_39 : tensor<2x24x16xf16>, tensor<2x24x16xf16>) outs(%23 : tensor<2x24x16xf16>) {
    ^bb0(%in: f16, %in_46: f16, %out: f16):
      %124 = arith.addf %in, %in_46 : f16
      linalg.yield %124 : f16
    } -> tensor<2x24x16xf16>
    %81 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%80 : tensor<2x24x16xf16>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<2x24x16xf32>
    %82 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%81 : tensor<2x24x16xf32>) outs(%2 : tensor<2x24x16xf64>) {
    ^bb0(%in: f32, %out: f64):
      %124 = arith.extf %in : f32 to f64
      linalg.yield %124 : f64
    } -> tensor<2x24x16xf64>
    %83 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%82 : tensor<2x24x16xf64>) outs(%5 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.addf %in, %out : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %84 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%83 : tensor<2x24x1xf64>) outs(%4 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.divf %in, %cst_19 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %85 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%82, %84 : tensor<2x24x16xf64>, tensor<2x24x1xf64>) outs(%2 : tensor<2x24x16xf64>) {
    ^bb0(%in: f64, %in_46: f64, %out: f64):
      %124 = arith.subf %in, %in_46 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x16xf64>
    %86 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%85, %85 : tensor<2x24x16xf64>, tensor<2x24x16xf64>) outs(%2 : tensor<2x24x16xf64>) {
    ^bb0(%in: f64, %in_46: f64, %out: f64):
      %124 = arith.mulf %in, %in_46 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x16xf64>
    %87 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%86 : tensor<2x24x16xf64>) outs(%5 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.addf %in, %out : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %88 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%87 : tensor<2x24x1xf64>) outs(%4 : tensor<2x24x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %124 = arith.divf %in, %cst_19 : f64
      linalg.yield %124 : f64
    } -> tensor<2x24x1xf64>
    %89 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%88 : tensor<2x24x1xf64>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %124 = arith.truncf %in : f64 to f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %90 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%81 : tensor<2x24x16xf32>) outs(%14 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = arith.addf %in, %out : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %91 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%90 : tensor<2x24x1xf32>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = arith.divf %in, %cst_20 : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %92 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%89 : tensor<2x24x1xf32>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = arith.truncf %cst_18 : f64 to f32
      %125 = arith.addf %in, %124 : f32
      linalg.yield %125 : f32
    } -> tensor<2x24x1xf32>
    %93 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%92 : tensor<2x24x1xf32>) outs(%12 : tensor<2x24x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %124 = math.rsqrt %in : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x1xf32>
    %94 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%81, %91 : tensor<2x24x16xf32>, tensor<2x24x1xf32>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.subf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x16xf32>
    %95 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%94, %93 : tensor<2x24x16xf32>, tensor<2x24x1xf32>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.mulf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<2x24x16xf32>
    %96 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%95, %cst_10 : tensor<2x24x16xf32>, tensor<16xf16>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f16, %out: f32):
      %124 = arith.extf %in_46 : f16 to f32
      %125 = arith.mulf %in, %124 : f32
      linalg.yield %125 : f32
    } -> tensor<2x24x16xf32>
    %97 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%96, %cst_9 : tensor<2x24x16xf32>, tensor<16xf16>) outs(%0 : tensor<2x24x16xf32>) {
    ^bb0(%in: f32, %in_46: f16, %out: f32):
      %124 = arith.extf %in_46 : f16 to f32
      %125 = arith.addf %in, %124 : f32
      linalg.yield %125 : f32
    } -> tensor<2x24x16xf32>
    %98 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%97 : tensor<2x24x16xf32>) outs(%23 : tensor<2x24x16xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<2x24x16xf16>
    %collapsed_40 = tensor.collapse_shape %98 [[0, 1], [2]] : tensor<2x24x16xf16> into tensor<48x16xf16>
    %99 = tensor.empty() : tensor<16x32xf16>
    %transposed_41 = linalg.transpose ins(%cst_8 : tensor<32x16xf16>) outs(%99 : tensor<16x32xf16>) permutation = [1, 0] 
    %100 = tensor.empty() : tensor<32xf32>
    %101 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel"]} ins(%cst_7 : tensor<32xf16>) outs(%100 : tensor<32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<32xf32>
    %102 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%collapsed_40 : tensor<48x16xf16>) outs(%28 : tensor<48x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<48x16xf32>
    %103 = tensor.empty() : tensor<16x32xf32>
    %104 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%transposed_41 : tensor<16x32xf16>) outs(%103 : tensor<16x32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<16x32xf32>
    %105 = tensor.empty() : tensor<48x32xf32>
    %106 = linalg.fill ins(%cst_0 : f32) outs(%105 : tensor<48x32xf32>) -> tensor<48x32xf32>
    %107 = linalg.matmul ins(%102, %104 : tensor<48x16xf32>, tensor<16x32xf32>) outs(%106 : tensor<48x32xf32>) -> tensor<48x32xf32>
    %108 = linalg.generic {indexing_maps = [#map5, #map4], iterator_types = ["parallel", "parallel"]} ins(%101 : tensor<32xf32>) outs(%105 : tensor<48x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<48x32xf32>
    %109 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%107, %108 : tensor<48x32xf32>, tensor<48x32xf32>) outs(%105 : tensor<48x32xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.addf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<48x32xf32>
    %110 = tensor.empty() : tensor<48x32xf16>
    %111 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%109 : tensor<48x32xf32>) outs(%110 : tensor<48x32xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<48x32xf16>
    %expanded_42 = tensor.expand_shape %111 [[0, 1], [2]] output_shape [2, 24, 32] : tensor<48x32xf16> into tensor<2x24x32xf16>
    %112 = tensor.empty() : tensor<2x24x32xf16>
    %113 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_42 : tensor<2x24x32xf16>) outs(%112 : tensor<2x24x32xf16>) {
    ^bb0(%in: f16, %out: f16):
      %124 = math.sqrt %cst_3 : f16
      %125 = arith.divf %in, %124 : f16
      %126 = math.erf %125 : f16
      %127 = arith.addf %126, %cst_2 : f16
      %128 = arith.mulf %127, %cst_4 : f16
      %129 = arith.mulf %in, %128 : f16
      linalg.yield %129 : f16
    } -> tensor<2x24x32xf16>
    %collapsed_43 = tensor.collapse_shape %113 [[0, 1], [2]] : tensor<2x24x32xf16> into tensor<48x32xf16>
    %114 = tensor.empty() : tensor<32x16xf16>
    %transposed_44 = linalg.transpose ins(%cst_6 : tensor<16x32xf16>) outs(%114 : tensor<32x16xf16>) permutation = [1, 0] 
    %115 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel"]} ins(%cst_5 : tensor<16xf16>) outs(%69 : tensor<16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<16xf32>
    %116 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%collapsed_43 : tensor<48x32xf16>) outs(%105 : tensor<48x32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<48x32xf32>
    %117 = tensor.empty() : tensor<32x16xf32>
    %118 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%transposed_44 : tensor<32x16xf16>) outs(%117 : tensor<32x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %124 = arith.extf %in : f16 to f32
      linalg.yield %124 : f32
    } -> tensor<32x16xf32>
    %119 = linalg.matmul ins(%116, %118 : tensor<48x32xf32>, tensor<32x16xf32>) outs(%74 : tensor<48x16xf32>) -> tensor<48x16xf32>
    %120 = linalg.generic {indexing_maps = [#map5, #map4], iterator_types = ["parallel", "parallel"]} ins(%115 : tensor<16xf32>) outs(%28 : tensor<48x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<48x16xf32>
    %121 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%119, %120 : tensor<48x16xf32>, tensor<48x16xf32>) outs(%28 : tensor<48x16xf32>) {
    ^bb0(%in: f32, %in_46: f32, %out: f32):
      %124 = arith.addf %in, %in_46 : f32
      linalg.yield %124 : f32
    } -> tensor<48x16xf32>
    %122 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%121 : tensor<48x16xf32>) outs(%78 : tensor<48x16xf16>) {
    ^bb0(%in: f32, %out: f16):
      %124 = arith.truncf %in : f32 to f16
      linalg.yield %124 : f16
    } -> tensor<48x16xf16>
    %expanded_45 = tensor.expand_shape %122 [[0, 1], [2]] output_shape [2, 24, 16] : tensor<48x16xf16> into tensor<2x24x16xf16>
    %123 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%80, %expanded_45 : tensor<2x24x16xf16>, tensor<2x24x16xf16>) outs(%23 : tensor<2x24x16xf16>) {
    ^bb0(%in: f16, %in_46: f16, %out: f16):
      %124 = arith.addf %in, %in_46 : f16
      linalg.yield %124 : f16
    } -> tensor<2x24x16xf16>
    return %123 : tensor<2x24x16xf16>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_16_torch.float16_5: "0x02000000393AE139C63C693C573C1A3AED3CE03D3F3CD23C7E38303DB23CE73CD63CF33A",
      torch_tensor_16_32_torch.float16: "0x0200000089AA502E762C382CA32FEBAD42A9299D913081B07DAE64A9D5B078B0C02F39208DB079A7F49D06ACBBB0282E97A5863155B036AEB4A0E1AF1F306030203124AF0630DB2F80ACF724642D0C3049B1A231B0A99C2C07AF5AB0A9AFAB2E95AD942ED72A802C08A928AB4BAD53AE3731EBA0DAAC43B1E01F9DB14398252F84AE372E38AB5AB09AB19F2D54B0862D7B26262E41B0F230A2B14BB0C92E271E5AAEBFA809B1ECB0DBA85130C22A4428FFA92631EF16A42BC11910278C2B5730832ECB25862CCEAABC2F5A2A453011A79EB078289A2C9230632C2E2C8030C7ABFF30CD2D8E2F09309FB0E52D4531F3AFC2A3E8AE77A9BF260D2E92AA5BB11C2E592E1AA8D8305C30FDA8FE1EF9276FA893A91BAD6FAEA62DB8AA6DADFC303C271530283160A6C0263F31C9AFC9AA712624A2062AF32DA8AC0C231E3167AEACAF57B0C32E30B180ADA42FC8AE9A304AAD2927ED25719C0C2FCE3010AF582E0C2ABF9AE9AFB62A1B30DBB039B190B13A2980AA07AB4431C5A92FAF122436AEA1AAFA2D3929C4AF6331A82FB6AFEE2CA62C0FB0F4AFAFB00A2DE227C82CF8AC4130C72584B0B2A9C62DFA28ECA6E8AF0AAFE1307BAE023093AB3D1782B15BABC53014B1B12DC3B09A2621B17AB091B0D9AB292626B0BC29D02E9D300231732FAAAA2CA40131A12D00AA4530F2B0D730552E26B09DB06C309531E6236CAC712E1B2DA6A58730552FA429E02D4CB14DADF624272A30A6462CE52A3AB1232B5CA3C9AF1C1E91A902AE28B1BB30DFAE14268830B4A56AAF79B18527ADAD9A223A2B69AAAC2FE4A584AC7BAFDD2AFFAEC228B6A5C72F8CAD93ADD9A5E9AE502C25ACA42C912E9B2E27A82D2EFEADA3B14FA41AB062B0C029D53074AC1FA119B0E927732AF2A64E308EB012A648AEF830CB30903134317B2C55B0ADAF6D290DB12A2FEB2C6629F0B01D30CAA4BFACE82DA62308AD4C298BAF4231F530382DFC2DA0B14AAE72B1E6ADB1B02A301B2EAA2E06AD50308AA6DDA9172E7E2F11B0633191A4072AA2B10A2599AD15AFB9ACBF9272AA3FAF0D30BB2A44B1BF288F29A71E7F2994A3F32CF7AFD3AC3D3002AF8D2D3C312CB1F5ACD43079A178287126AA2CA9ACE025B52FA3A331B1D22BC7A9C6A8E72DEE27D8AE39ADE1A697A9CAA8BCAF1930DE2D772820294C253B301F29E52638AE8C2B4BB1232BE7B0AFACF92DBDAE813040AE5C31F92AE7ACE62E02B12BAF17AFF5257224DEB0753189890BAE531CDBAC3E2A182C6BAA4721BB2E5CAF0CA9ADA67CAF5F23A71E92B0A4286631052E23AE2E31C7AFC1ADFE2C80306631DF303BAE2E291BAFFF1BB030922D39B1DEACC6B0542DBFA523B03BAB6D2B31244F31CE981E2BDBAA66257C1EDC30BE2C73AE07B162B11CACDA25523172A46C2CC02D55B0AEB0492C462D45AD18278AB190188C29DB162FA7B62C",
      torch_tensor_32_torch.float16: "0x02000000883D963DE63AAD393A3A4439F83A6338123D3C388339583D02397A3C803DF93D033DED3A253DDE3BC43A023C733C573DD73CF43C4D3CCC3BD73C7B3C2C38533C",
      torch_tensor_32_16_torch.float16: "0x020000004A2C1F2BAD3038304BB07E3166313C28F6B2E8B0752C882D76331230CD2D5EA07431D3AD842E9FAFC798BA30572F2EAB7C9A71B0692F6231822DBEB3BAB15B3195A8EA30E631B0ACB2B087B31F2E1A308CA9C4B327B1E6A24D2F5CAD2AB192B12833CB2D7FB2F1B0CBB2A1287FAEEF9210A901B326B334B2B3AEFA2886AF90A0ABA751334BAF843324B2ADB2342DA8B01A306DB04D32BF331924D72A7533BE30FCB219A039B31C32DCA92397EAB05AB027289A3205B00C263E332B3342AA8033D42D4933981FC8B25BACCD2C4430F8B339322DB3B030E533E32B0AAA6830C0ACEDB1ADB1862F1C322F21C2B3DCB33AAB523055B1502C5FB0823231ACABAA04B32AB353242D295230FFB29B299FA8B13046AFC42C732E05307DAD262D45AA4F2CEBB05BB28BB207B1C6AEC32800AB8EB04D180EADEE3097B2E8AD24B1E627FC225DA3F0331BAE99A8222CAD32103250270EAE422D0931779D64308C3249B013AB34B3592BB43137AA1B291D2D769D3832AA28DDB39BB2EDB34721533039A83133C2A98B2A37330C3015A0B533C8B0F62D0D31F4B084B31E2D12AE0AB05D2ACEB13233BFA520ADB032742C192AA6AFA033E0ACA732B4A40330A031F5B155B1E9B3C531E132D9ADD6AF5B294F30E62BABAA17B1D8322EB1BBB363AE622AF22D302EA2B024AE1DAFC0AFBDB28D2AA7ACB3B3ACB0CEB0E7AEF1B08DA9BC2D79B27CA59BAC17B01BABC8AE1D20C6B1122A5833A1322CAFEF2C90B3BC32F9B326B32EB36EB355283BACA92BEBA3809DC8ADBFB0B3B2093020B082AAC52FEDAB09AC55B1D8B2AE2F38AB08313624348D39B3A71D3BAB91B068ABB12207B252299131522AA333772F4FB24CAEB3ABC92C4D9F70326F2711B1DEADA8B269ACDE2FF218A1B3ECB2CD2D06B362B2C5B0A0338DAC99AE67B11E312BA92C2AA52B832C1F31A4229F2628A437B253AB9D33ABB10DB1F0B3C3237CB319B05F33A02E43307B29CCB272AF7AB2F2B0732D70ACD133D5B1D4B2E633E9B2CF324F2C4BB3F8325BAC99AE3EB2C4B2202BDCB3932EE8AB9D2DD6AB882DFE9EB42C82AE81B113281BB1F6B0B1B31AAD58B13B32C431982B8032B42F89B367A632A9DBB08F2CFEACA7AFF89952B19F3210319333ABA93A2D26A19FB23D2F97B1C7AD2AAFCEB397203E29C2A4E2312322D4A95DB0C0B08DA8B2B047B13BA8A6A9E2B0AD30C93274B1022F6DAFA5A678331828A1B35B336AA102B03AB0DC32521C6B30423136AE6F252DB1AE323BB050310E2CEF30A3B1F69F25301CA1599BCC2FFBB16AAA4A2FD92F6E3355AA952BDFAF5FA904B0EE313D16822E6630F729D026AFA4C7B2282917ABB9B27433D3A6FCAFCAB35EB3182E4EAFE9AEA1B07532B1AB2F315A3234B2F8311CAAAA331630C0B3F229A02DCEAD1132A0B214AD9F33D033FE2FC7B0E2B281B200AC8830",
      torch_tensor_16_torch.float16_4: "0x020000000B396D3A1A3DA03CCD3DFC3D8F3A6F3A463CD138163D483BA738FB383E398D3C",
      torch_tensor_16_torch.float16_3: "0x020000009E3C36385F39823A9C3B3A380D3C523C6A3AA63CBF3D513BDF3975381439CA39",
      torch_tensor_16_torch.float16_2: "0x02000000D03AA33A1338823DCF3D0A38AD3AF938603A863D123DB13BDB3C993C183DC938",
      torch_tensor_16_16_torch.float16: "0x02000000F8AB8DAF91325D2D7EAEB725F5AA79A57C305EB23E3362310A0B8BAE862A4CB132313BB01D2ADFB3A92F6A3101323925B930752D5D31843000B3BF2674ADA4AF9A3194A8F92809316331453096A922B3AEB3072D139A0EB1FD2E4333A13084A853281AB18D2F33B286314FAF59AEB3B2BDAB31A660AFB23197300FB367A6612DB833A7ABE9302CA323AEE53021B3B432FE335EAC522EFA33D32C422EE02D8CAED02B44B0D532DBAE512BA3AC0030381C663055ACB2B0222E81B091B22F2ED0B004AEFEAB8B248BADC2AD05AC9B31CA2CB4AF88B1EE1D202D5B9DAF30BB32B12C472DA4307BADAD297832A9AFFB2441AE27B23D30643252B0FF2DE82C3F2E67307833123200B346AE403091B0492ADCAE5B2ACF2F072DD031B4A758302C2D0BADA6B15233C5AC07320B3128A19CB22725BCAF2A2C5CAE2B3238B34FAC0C291B2693320EAD63B24C31792C4531BCB0B3B077AE8D246C2D99B007A688A94D33C5ADC133E8B098AE04B2E53180B19F2EE1ADF9338428F3B28229C827BDB36C2AA2339B2C7295A2AA402C21AFE133EA327A2FF6AD83B39BB0C73358B3A3B39DA4172DF6B36DB391155EAD9331982CF2B236B37E31ADA900AF0A2D4AAAA72F0F2CEDAE69B25530CEB014A76028A8B05C30A1B1DC2BD826DF2DDAB36523CD2F1FB1EB2B0314C932C7AAFF16F6AEE3AB952CB7B31232C131C72EFD31FBAC4A2B832288B1",
      torch_tensor_48_torch.float16: "0x020000000B3C4B3D713C8E3BDB3CE63DF93DA2381F3C20392A3D703D3139C53B623D533DFE38583D4B3B9938663CEF3C333D48391A395039223D8138F73BD33AE03C653CFB39593CD73D543C053A113C55386F39423B8239B23D633C8D3D173B723B813C",
      torch_tensor_48_16_torch.float16: "0x02000000F73126B3AEAD9427CBB2572C3EB1DB2E7A32D8B2B432772F48B1A833EEB263B1F6AF7BA2BF29B2AC95B363A7123229320130A528F42B2BB27B2EF6B39CAE34ACE031769F4AAF9729A3B23CAC6E2C3DA4B9A6E43014B20AB0BE335E2A2EA92530D03059A9AAAE3BA9CF2D16A8A83086B2DAAF19323328722A432D90AB66AE972C3EAC9CAE3A28BD2BC7A569B1D7A889B036304DB161325F2EDAB2F031E9B371A3FFB0E2B25726C2AFC8314AB2A432D4300233AFACE7B051B1A732F5AFE1A7EFA8812991B27332EBB1DE3343AE25AF66A8BC2CEEA9FCB3A131ED330930D4335C2C04A55FB2FEB282B10FACA9309AAEF9A03A9B3BB1EE9EB9336532183250A68A1C603052AD7CAED8324F2367B1BE3250294830F3B2F029E5309EA88CB06732712F8F2C912BA61D9630FFAAB6B01C2E452C182E1CA73FA816A5382C24B275B3FD2D61B062A5702C7D2828313228EC2BBBA5B928DE2D753195B3AAAE2EB361AEE03094B32BB3A230B9B0D931FC2C042C5B3269B3DC31302D5CB1C92B76AC6CAEEEA68BAFFF32E332D4A618B3D5A33A2459311E20A82C3F2C8AB0F6B026B30598F52C8DA4C4331BAA38B1552981AC63A8C033589FFD324628F4ADDE318FB03C20312B2E2F62B3472225AC3031622D6A2ECF302AAB1AA46B3273B288B1AF2457AE552311336BA7D2B246AF593308AB04AF342FEC270EB3AA328130F432002F65AD39ADC12F34AA462AC0B3E9AFF12D4FA2B1AFFAB216316FAADCB3B833C92FC9B0D7B1BB334714D0B09B30AAAA62242BB0C7B250B107A7CBB1E3338B1920AE532E18B318B0022ECCB2F92F6125ACB2F1B30F2D902F66AA13B39CB0CD26A820182CA929B6A23930C333AA32453366AD76AD14A7BB2C7A2EB4A52BB109B2B4334DAC53A8E7B0EFAF072BBD2E53AEE4AD56321FB0F8B1FEA89D33F62A6C28F8A70031EEAF6D318F2B1E276828EFB0F131343042B273B31EAC5131E1AF6A3306B03AB30A2FD6B00BA9FEAC16A5F9B256B3E12E41A7D3B0869E4DB33F2C992FC23384B2C3A757305533B1B1CD2E9B2ED33084B1B531F8AEEDB05B2AC7324CB1453054A71C2D3E32582CA4B2D1AC5A2AC0B252294CB05CAAB92D70B223B14C2FEAB381312BB21F9C922A502EF7B04E28E42EDD3205B2F4AFA92C1CA066B1BCB21AB399B1D0AE8EB105B3FF24B1308BAF6626509A7B2F8CB114227833B631EEB3D1A8C61848AD42B191B151312EAD1EA4B22CE9B0B425C230ADB0A82C5FA0663051313F2CBC1FE3B25F2EE130D0ADF2B37C3283AB672A7FAC1A31CD33043118AD9B31CF2F3E2672B2DFAEEAB35A31E833A9301D2D902BB3330EB05FAD2FB356A66424612C91B168A798B282B22C28CFB3432C5FB391B1A4AAA2B376328E322EB0B42A1830162D49A88CB3D13104B3EDA9F12345ADDAADEAB20D2344A7F93244AD2F320F2230AF9CAB43A74E1946A9C02C97320829CC2DF130E62A602F32307D334DB37A2DCDA1BFA92BAECF30513387B2523084319829081A2832971FFBABBAA4222D012CE8A20D2D4F2C7BB2F92BE5305727D7A52132FDB24EAF3BAFEA32BDB35926C0B336A0F72D7CABC433851214B0202C29301290D83210B1D42E8B30F22F0286912C47B247B2F5A303A8F131CF316D3154AF48B281B3CA2D35B3FCB30BB0C1B24EAE09B11BB09B3308AAA332AE1D1DA8AFACB8B16DB28A31EEACCDB35833C01C5AB14AB2B8B204B33D3384313C25D1B22FAC84B3842D40ACD9AAFEAC802F5530032B02A853A6799CF5B1CE33E7AEA8307CB0E0167A2D58B3572F20B2772858AA9630C633362B4F9FEDAFF72DB3AF9C2EEFAE6D312332E83021196B2F4AB37D3228ACD52D6BA95FAD84AF29315AB0A5A909307326BBB2F4B3C7AF6133B0B16930BA31A2AE11AFC1B1FE2879A83822F12EB82E0CAD65249A2B731D672A7BAE8F3291A618A82EB3CDB1F71FF3A806B03030BBA5A12DBD325BAFE0AF6EAA6BA500B0AFAB619F2D2F6733ED31C62608A4192C3AA133A8802D82B2CEB22614D9ACEAAF73B35C311AA14CB084AE352CCDB11C24509A732D592E3AB1E92E0A321F2413300FAE5B2AAD2C64AFF03090B303AEB5B0C0B0D9B08AB37E2955AABCB2BD8655A99A2E44B280AC962AC82ED724562CFF338BAD7431E43214B3BE2B8830FEA86A305B201732",
      torch_tensor_16_torch.float16_1: "0x020000007A3CCE39363CC23A753D9138363C5B3DE538E33BED3CCF3C3C3CCF3C3639AA3D",
      torch_tensor_16_torch.float16: "0x02000000CA38653C4A3D133B303C413C2C3C853C2C38843DDF3C3F3C5D3CC638DC3AD33B"
    }
  }
#-}
