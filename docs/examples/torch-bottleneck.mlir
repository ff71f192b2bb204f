#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0) -> (d0)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
module {
  func.func @bottleneck(%arg0: tensor<2x32x8x8xf16>) -> tensor<2x32x8x8xf16> {
    %cst = arith.constant 0.000000e+00 : f16
    %cst_0 = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_32_torch.float16_3> : tensor<32xf16>
    %cst_2 = arith.constant dense_resource<torch_tensor_32_torch.float16_2> : tensor<32xf16>
    %cst_3 = arith.constant dense_resource<torch_tensor_32_torch.float16_1> : tensor<32xf16>
    %cst_4 = arith.constant dense_resource<torch_tensor_32_torch.float16> : tensor<32xf16>
    %cst_5 = arith.constant dense_resource<torch_tensor_32_8_1_1_torch.float16> : tensor<32x8x1x1xf16>
    %cst_6 = arith.constant dense_resource<torch_tensor_8_torch.float16_7> : tensor<8xf16>
    %cst_7 = arith.constant dense_resource<torch_tensor_8_torch.float16_6> : tensor<8xf16>
    %cst_8 = arith.constant dense_resource<torch_tensor_8_torch.float16_5> : tensor<8xf16>
    %cst_9 = arith.constant dense_resource<torch_tensor_8_torch.float16_4> : tensor<8xf16>
    %cst_10 = arith.constant dense_resource<torch_tensor_8_8_3_3_torch.float16> : tensor<8x8x3x3xf16>
    %cst_11 = arith.constant dense_resource<torch_tensor_8_torch.float16_3> : tensor<8xf16>
    %cst_12 = arith.constant dense_resource<torch_tensor_8_torch.float16_2> : tensor<8xf16>
    %cst_13 = arith.constant 1.000000e-05 : f64
    %cst_14 = arith.constant dense_resource<torch_tensor_8_torch.float16_1> : tensor<8xf16>
    %cst_15 = arith.constant dense_resource<torch_tensor_8_torch.float16> : tensor<8xf16>
    %cst_16 = arith.constant dense_resource<torch_tensor_8_32_1_1_torch.float16> : tensor<8x32x1x1xf16>
    %0 = tensor.empty() : tensor<2x8x8x8xf32>
    %1 = linalg.fill ins(%cst_0 : f32) outs(%0 : tensor<2x8x8x8xf32>) -> tensor<2x8x8x8xf32>
    %2 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%arg0, %cst_16 : tensor<2x32x8x8xf16>, tensor<8x32x1x1xf16>) outs(%1 : tensor<2x8x8x8xf32>) -> tensor<2x8x8x8xf32>
    %3 = tensor.empty() : tensor<2x8x8x8xf16>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%2 : tensor<2x8x8x8xf32>) outs(%3 : tensor<2x8x8x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %45 = arith.truncf %in : f32 to f16
      linalg.yield %45 : f16
    } -> tensor<2x8x8x8xf16>
    %5 = tensor.empty() : tensor<8xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%cst_15 : tensor<8xf16>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f16, %out: f32):
      %45 = arith.extf %in : f16 to f32
      linalg.yield %45 : f32
    } -> tensor<8xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%cst_14 : tensor<8xf16>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f16, %out: f32):
      %45 = arith.extf %in : f16 to f32
      linalg.yield %45 : f32
    } -> tensor<8xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%7 : tensor<8xf32>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = arith.truncf %cst_13 : f64 to f32
      %46 = arith.addf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<8xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%8 : tensor<8xf32>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = math.rsqrt %in : f32
      linalg.yield %45 : f32
    } -> tensor<8xf32>
    %expanded = tensor.expand_shape %6 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %expanded_17 = tensor.expand_shape %9 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%4, %expanded : tensor<2x8x8x8xf16>, tensor<8x1x1xf32>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f16, %in_28: f32, %out: f32):
      %45 = arith.extf %in : f16 to f32
      %46 = arith.subf %45, %in_28 : f32
      linalg.yield %46 : f32
    } -> tensor<2x8x8x8xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%10, %expanded_17 : tensor<2x8x8x8xf32>, tensor<8x1x1xf32>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %45 = arith.mulf %in, %in_28 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x8x8xf32>
    %expanded_18 = tensor.expand_shape %cst_12 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf16> into tensor<8x1x1xf16>
    %12 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11, %expanded_18 : tensor<2x8x8x8xf32>, tensor<8x1x1xf16>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f16, %out: f32):
      %45 = arith.extf %in_28 : f16 to f32
      %46 = arith.mulf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<2x8x8x8xf32>
    %expanded_19 = tensor.expand_shape %cst_11 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf16> into tensor<8x1x1xf16>
    %13 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%12, %expanded_19 : tensor<2x8x8x8xf32>, tensor<8x1x1xf16>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f16, %out: f32):
      %45 = arith.extf %in_28 : f16 to f32
      %46 = arith.addf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<2x8x8x8xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%13 : tensor<2x8x8x8xf32>) outs(%3 : tensor<2x8x8x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %45 = arith.truncf %in : f32 to f16
      linalg.yield %45 : f16
    } -> tensor<2x8x8x8xf16>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%14 : tensor<2x8x8x8xf16>) outs(%3 : tensor<2x8x8x8xf16>) {
    ^bb0(%in: f16, %out: f16):
      %45 = arith.cmpf ugt, %in, %cst : f16
      %46 = arith.select %45, %in, %cst : f16
      linalg.yield %46 : f16
    } -> tensor<2x8x8x8xf16>
    %padded = tensor.pad %15 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f16
    } : tensor<2x8x8x8xf16> to tensor<2x8x10x10xf16>
    %16 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_10 : tensor<2x8x10x10xf16>, tensor<8x8x3x3xf16>) outs(%1 : tensor<2x8x8x8xf32>) -> tensor<2x8x8x8xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%16 : tensor<2x8x8x8xf32>) outs(%3 : tensor<2x8x8x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %45 = arith.truncf %in : f32 to f16
      linalg.yield %45 : f16
    } -> tensor<2x8x8x8xf16>
    %18 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%cst_9 : tensor<8xf16>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f16, %out: f32):
      %45 = arith.extf %in : f16 to f32
      linalg.yield %45 : f32
    } -> tensor<8xf32>
    %19 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%cst_8 : tensor<8xf16>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f16, %out: f32):
      %45 = arith.extf %in : f16 to f32
      linalg.yield %45 : f32
    } -> tensor<8xf32>
    %20 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%19 : tensor<8xf32>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = arith.truncf %cst_13 : f64 to f32
      %46 = arith.addf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<8xf32>
    %21 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%20 : tensor<8xf32>) outs(%5 : tensor<8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = math.rsqrt %in : f32
      linalg.yield %45 : f32
    } -> tensor<8xf32>
    %expanded_20 = tensor.expand_shape %18 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %expanded_21 = tensor.expand_shape %21 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %22 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%17, %expanded_20 : tensor<2x8x8x8xf16>, tensor<8x1x1xf32>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f16, %in_28: f32, %out: f32):
      %45 = arith.extf %in : f16 to f32
      %46 = arith.subf %45, %in_28 : f32
      linalg.yield %46 : f32
    } -> tensor<2x8x8x8xf32>
    %23 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22, %expanded_21 : tensor<2x8x8x8xf32>, tensor<8x1x1xf32>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %45 = arith.mulf %in, %in_28 : f32
      linalg.yield %45 : f32
    } -> tensor<2x8x8x8xf32>
    %expanded_22 = tensor.expand_shape %cst_7 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf16> into tensor<8x1x1xf16>
    %24 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%23, %expanded_22 : tensor<2x8x8x8xf32>, tensor<8x1x1xf16>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f16, %out: f32):
      %45 = arith.extf %in_28 : f16 to f32
      %46 = arith.mulf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<2x8x8x8xf32>
    %expanded_23 = tensor.expand_shape %cst_6 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf16> into tensor<8x1x1xf16>
    %25 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%24, %expanded_23 : tensor<2x8x8x8xf32>, tensor<8x1x1xf16>) outs(%0 : tensor<2x8x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f16, %out: f32):
      %45 = arith.extf %in_28 : f16 to f32
      %46 = arith.addf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<2x8x8x8xf32>
    %26 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%25 : tensor<2x8x8x8xf32>) outs(%3 : tensor<2x8x8x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %45 = arith.truncf %in : f32 to f16
      linalg.yield %45 : f16
    } -> tensor<2x8x8x8xf16>
    %27 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26 : tensor<2x8x8x8xf16>) outs(%3 : tensor<2x8x8x8xf16>) {
    ^bb0(%in: f16, %out: f16):
      %45 = arith.cmpf ugt, %in, %cst : f16
      %46 = arith.select %45, %in, %cst : f16
      linalg.yield %46 : f16
    } -> tensor<2x8x8x8xf16>
    %28 = tensor.empty() : tensor<2x32x8x8xf32>
    %29 = linalg.fill ins(%cst_0 : f32) outs(%28 : tensor<2x32x8x8xf32>) -> tensor<2x32x8x8xf32>
    %30 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%27, %cst_5 : tensor<2x8x8x8xf16>, tensor<32x8x1x1xf16>) outs(%29 : tensor<2x32x8x8xf32>) -> tensor<2x32x8x8xf32>
    %31 = tensor.empty() : tensor<2x32x8x8xf16>
    %32 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%30 : tensor<2x32x8x8xf32>) outs(%31 : tensor<2x32x8x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %45 = arith.truncf %in : f32 to f16
      linalg.yield %45 : f16
    } -> tensor<2x32x8x8xf16>
    %33 = tensor.empty() : tensor<32xf32>
    %34 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%cst_4 : tensor<32xf16>) outs(%33 : tensor<32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %45 = arith.extf %in : f16 to f32
      linalg.yield %45 : f32
    } -> tensor<32xf32>
    %35 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%cst_3 : tensor<32xf16>) outs(%33 : tensor<32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %45 = arith.extf %in : f16 to f32
      linalg.yield %45 : f32
    } -> tensor<32xf32>
    %36 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%35 : tensor<32xf32>) outs(%33 : tensor<32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = arith.truncf %cst_13 : f64 to f32
      %46 = arith.addf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<32xf32>
    %37 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%36 : tensor<32xf32>) outs(%33 : tensor<32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = math.rsqrt %in : f32
      linalg.yield %45 : f32
    } -> tensor<32xf32>
    %expanded_24 = tensor.expand_shape %34 [[0, 1, 2]] output_shape [32, 1, 1] : tensor<32xf32> into tensor<32x1x1xf32>
    %expanded_25 = tensor.expand_shape %37 [[0, 1, 2]] output_shape [32, 1, 1] : tensor<32xf32> into tensor<32x1x1xf32>
    %38 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%32, %expanded_24 : tensor<2x32x8x8xf16>, tensor<32x1x1xf32>) outs(%28 : tensor<2x32x8x8xf32>) {
    ^bb0(%in: f16, %in_28: f32, %out: f32):
      %45 = arith.extf %in : f16 to f32
      %46 = arith.subf %45, %in_28 : f32
      linalg.yield %46 : f32
    } -> tensor<2x32x8x8xf32>
    %39 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%38, %expanded_25 : tensor<2x32x8x8xf32>, tensor<32x1x1xf32>) outs(%28 : tensor<2x32x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %45 = arith.mulf %in, %in_28 : f32
      linalg.yield %45 : f32
    } -> tensor<2x32x8x8xf32>
    %expanded_26 = tensor.expand_shape %cst_2 [[0, 1, 2]] output_shape [32, 1, 1] : tensor<32xf16> into tensor<32x1x1xf16>
    %40 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%39, %expanded_26 : tensor<2x32x8x8xf32>, tensor<32x1x1xf16>) outs(%28 : tensor<2x32x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f16, %out: f32):
      %45 = arith.extf %in_28 : f16 to f32
      %46 = arith.mulf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<2x32x8x8xf32>
    %expanded_27 = tensor.expand_shape %cst_1 [[0, 1, 2]] output_shape [32, 1, 1] : tensor<32xf16> into tensor<32x1x1xf16>
    %41 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%40, %expanded_27 : tensor<2x32x8x8xf32>, tensor<32x1x1xf16>) outs(%28 : tensor<2x32x8x8xf32>) {
    ^bb0(%in: f32, %in_28: f16, %out: f32):
      %45 = arith.extf %in_28 : f16 to f32
      %46 = arith.addf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<2x32x8x8xf32>
    %42 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%41 : tensor<2x32x8x8xf32>) outs(%31 : tensor<2x32x8x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %45 = arith.truncf %in : f32 to f16
      linalg.yield %45 : f16
    } -> tensor<2x32x8x8xf16>
    %43 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%42, %arg0 : tensor<2x32x8x8xf16>, tensor<2x32x8x8xf16>) outs(%31 : tensor<2x32x8x8xf16>) {
    ^bb0(%in: f16, %in_28: f16, %out: f16):
      %45 = arith.addf %in, %in_28 : f16
      linalg.yield %45 : f16
    } -> tensor<2x32x8x8xf16>
    %44 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%43 : tensor<2x32x8x8xf16>) outs(%31 : tensor<2x32x8x8xf16>) {
    ^bb0(%in: f16, %out: f16):
      %45 = arith.cmpf ugt, %in, %cst : f16
      %46 = arith.select %45, %in, %cst : f16
      linalg.yield %46 : f16
    } -> tensor<2x32x8x8xf16>
    return %44 : tensor<2x32x8x8xf16>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_32_torch.float16_3: "0x02000000693AF53B0D3BEF3CC43CDF39513DBF3BFD3AEB3B643DF63DF93C5A3C4E3D543AE939D83A6939DC3C313CA23A983BEC3BB73DC93DEC38BC3CC63CC43C743B803C",
      torch_tensor_32_torch.float16_2: "0x020000001C3D5C3C4E3C093D3F3D5C3A903BE13C103ADF3D4339EC3C2039A43C663D3E3C993B463D21394D3997388A390D3C303A723C113CAA3D443AE83A533DFD3AEA3D",
      torch_tensor_32_torch.float16_1: "0x02000000BC3C893CEF38CC3D0438333CAA3B133B5D3DB03D433C963A7D3D423D5C3CE83A163CC83D383C363B9D38DB39723DDC3BBC3BC73C5E39BB3BE03A0C3DA13D413D",
      torch_tensor_32_torch.float16: "0x02000000813CF23D2B387B3A4F390F3A653C383DFA384D3DAC3D073A593CF2396E3C253A713A5339AA38993D7F3BE43B023A653DB639623AE138A338C73DE938733BD83A",
      torch_tensor_32_8_1_1_torch.float16: "0x0200000040B5A93414B1F6B3E4A8A0B3E9B1C5313FB4563120347F92063156B269347F35612D28359EB5F8A87F2CEBB4813150B018B07DB4A0301EB4CDAC073143341E2D38B0ECB05A32332CC33443308F348FB48C3433B10FAE55183EAC7A2C0A35C3B2FE2E8CB41B2BA934A133D83420327DA7E82DBAB0CD34AA3124B4E4345F9D06A431AEF8AD882486B143B5D4B181AC46342934C7B2F3A288AE0DB2F5ABDAAF53329CB1F62A62B210AF74348EB171A56735BF2FC2B1CBB2EFAF16AFED3008ADC53435B213AF1E30853469353E2BA12312B164328FB2F3ADBAB470B55332262682348034F0318730DFAD02327131D52F3AA1C22A6D161BB4412D29B47D31BEB264AF5EB17734F8B3C731AD310034AB2D2B327934752CB22F6CB412AE1A287C29FFAF9CB5E2AD5530DF341CB567315EB569B516B3FAA9522E4DB45C341E3592259B341FB17AB0D7A9F228E4B388B47830862E89359DB0FE2F91B0963104A532344932B534D031CD22E034A5B256358735673549B1FFB1BA250C2FAD319A30D134ABAD6CAF962F4E2E99B261284CB4A3AE71B0F53418B5AEB289B5B52D5BB4522FDCB33FB3C8B1CB2A33354D35D7A68AB57AAF50B0D0AC5330B2310431772E95B0AE9BC229C7B10CA8A6A958B5AB3393A8E4B47A3416B201309C353124832E7F304734F1AE5EB215A76D34C827DC336299F12E4B22EA2062B5F2B4862799319A33DB23",
      torch_tensor_8_torch.float16_7: "0x02000000F83CBB3D783BFD39ED38A639943C753C",
      torch_tensor_8_torch.float16_6: "0x02000000DE38B1395B38323BCE3CF738FF3B863A",
      torch_tensor_8_torch.float16_5: "0x02000000483D603BDE39383D223C143CC93A823D",
      torch_tensor_8_torch.float16_4: "0x02000000143D683B073D70388A3CF13D0B38EC39",
      torch_tensor_8_8_3_3_torch.float16: "0x020000001DAD022BEBAD6CAE9C2818170AAB46AFD7A90A29FBAE54AFA8236FAD9CAED0A9DBA4DBAE09ADEA1F1DAF3EA4DFAC3BADEE29CEADB7AD4D2CA425DE2E08A849AB96A1E210C12D83AF4CA0AC2A27ACAAAB4A2B3AAF2627D7AD802B73AEA32C24AF57AE1D17F22D76AEBBAAA02E0FA5402A41AFBEA8A9AB5C2E432A81ADDD248C9533AA4FAC01A9F22D68AD5FADA7A833181B283E1B43A793AC6AA513AA182E58AFD0AC23AE84A5E12D9C2E91AE3B9D6D2CA62A2E2EB29A11ADFD2C2CA9D02B6FA76A2AC92E032FDDAEFDAC3DAACFAC3D2F54A101ADB6AA2BAC282A94AE08AF6FAF7F2A752BAFAC7B27912D622462A6752078A2982B1FADA62B402C92AC292E682FF2A93AA8852BE9ADF7290A27C12C8DAE44AEC62A6F2905AF35ACE7AE67ADCEAA3E2E01A6552C2A2FE02AC1AE972BC129D92D71AFA42C2C2E04AF5022702E7CADF328AA2AE827802F2D2E792E85A3532E07AF12AC74A67BA8F82E1D2BDB2C212DA2ADFDA26824D927C22B01AA8CA8502E0CA83DAD1D2D1C2DBBA808A691AD4CAEAC2972AA012E0AAE2CA43619C12B1B2E1C2DA42AEDAA63ADBFAEFC1D512FBBA5159D7BADA228C82C70AF50AD962D2527869F652596A446AD0CAFF62C2DA39AA9CAA71DAC78A879AEA52D292A9CAB26A9C52A96A9F5272728BFAC8F27621F962E75A9C1A7802E29AE5C20442FC3AA3B2FB12E042FC2A1D32E93AA2AA9B5296026282C2B2FB9AC012C0C29F52B272BA5A9F6AD092E4DACD22C2FAF38A51E153825E120C128B8A26427772FE1AC979EC2A99E2E752E959A3BA9A9AC662D28A01B2F4D2C9A2EF72DE7AC6A2841AA922B6DA1392137ADBEAEAE2903273E211F2D4DAA5B2927AC4026E3A6482D992E8D2E6E1D732C89AF6DAC64256211ECADADAA0CAB79AFC121242D1F2A2BABEDAE16AE7A18302D1CAA1BAC06AC39A12AAFA8AE6D2F32AB71A509A8A0AE52A59E2820AA259D9E9082AF7B2D182E242DF4A8E22B11AF77A723A654A9562AE0AAFEA25BA815AFFBA464AE662C082C112F11A9231EE925872FEA2ECFAB6BAECCAE44AB572E1129472F972D0017ADAC5D2F0D2E882A1FACF12D7E21FD2C4C2A012C9EAE2FAC862C49A690AEDC2E3899162EE5AD3229AFA959AA4BA695A9222CBBA5B82DE226A9A45BACE8AE67A8FCAE97A5E417C79F69AB3C2D3F2C6FA7F6A9BE2C902EE8AE85A69AA176A9702E75A4652EC6108CA266AC04A9DC28AC2A4B9C302F38ADC929CB2E3FA5FD2DF517A6AD23AC9D2987AA42276C2F2029A6A18B2758AC56AEABAD54AE3126E02569AA61AF162C48AC09A553AE41AC4B2A07AF4DACA82DBCAB47AA3CA8732AF3AC0D22292A61A07525C1ADD22AA32992A33DAE092AEC2C47A51C2B972909AA30A0822F8F1001AE67A0812BEDA8E6AB372EFB2B20A52A1E62A201274A1C90AC9725501ACD1FC0A9BB2719AE8228162CA4A2DCAD058F7B0985AE56ADFA2EA42D2E2C3A2DCF293F2CFF2C0CA7ACA3612DC882E8ACD9AD382C3F2EDC2D0525352DEDAE6FAD42AF142E5E94F2AA1B29A6A9D6ACD129862567ADF8AC132BBC2DE92094AB492B43259AAEE3AC9A26AB2CD9A84B2BACAC382F602DA725B62A402973AC36940628CFA63C2FD1A9BCAE2EAB",
      torch_tensor_8_torch.float16_3: "0x02000000673BC83C773CDB3DCE3D7339FD3B553C",
      torch_tensor_8_torch.float16_2: "0x02000000D83CD63C8C387C38E638093C7939B83A",
      torch_tensor_8_torch.float16_1: "0x02000000D73DD53B2E39A13DA23A283A3039143A",
      torch_tensor_8_torch.float16: "0x02000000BF3DC33A6E3A7739793DDE3A803A5A3D",
      torch_tensor_8_32_1_1_torch.float16: "0x020000002A206E28941ED52FC7AC04AEEE2CECB0CE1934AD782F44B1DC2E9931942808A29131D6AC41A3F4AC3FA6EB280B2646A8A8B1A2205D9DCF2656308031B6AEA5A188AC37B11EB04F31992E142E4A2E7FB0C124443150AE0831F329F62FD9AC372D04B1BFA18C2BC92ABC308F312531992FF42FD7A564B033AC15A51DAEC92DF12B4D277729F8301F2CF6B01BB0FD2C2B26852DA6B138B1F02E3D2F1EB14B2C6BB049301A2B983194B172B1A62F0631EF2E862FC4B0183057B10E2969AF7EAC022873AC29A75DB155B1622CCAACE2AE77ACA0B086B0C52EC02D07262EAE872B11200BB0DF28273190B1A0B1CC254230E2AEFB28F42FFA2AE628A5315F2F5DAED323C82DFD30A1B1202E92AA8AB1062929AE6A2658AF42B0AEA39AAB9E2ECE236A303E2847ABAA2FF2203F2847AB32115AA8B2A369B07494B2B0DEA88F2EDEAFA0AF86A934AAA9278327BD2DCBAF63A2542EE5309AA28CAE812A712E11AF91AE002D57A258B186AE972CADABCF2F7930952628A32FAB94A01E2852B068A9B5B0F22E34AF2B31D5A97BAE702DBF26D62FB92C73B1282F43A800AD2F2F2030F9B018A4A530622CC430C1AB3EAEDD30B72C6E31BAAC44AF4EA554B16F2C2C306F2979A49C2D2EAF8931A0B16BB159A99F308824582C26B0202C0FA5892CFD2FEB2CB3A393A119AF18AC5A2F89AC072F7CAC45A9B41B31B13B9790A411A486A876302D30"
    }
  }
#-}
