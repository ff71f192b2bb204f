#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @mlp(%arg0: tensor<24x16xf16>) -> tensor<24x8xf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f16
    %cst_1 = arith.constant 2.000000e+00 : f16
    %cst_2 = arith.constant 5.000000e-01 : f16
    %cst_3 = arith.constant dense_resource<torch_tensor_8_torch.float16> : tensor<8xf16>
    %cst_4 = arith.constant dense_resource<torch_tensor_8_32_torch.float16> : tensor<8x32xf16>
    %cst_5 = arith.constant dense_resource<torch_tensor_32_torch.float16> : tensor<32xf16>
    %cst_6 = arith.constant dense_resource<torch_tensor_32_16_torch.float16> : tensor<32x16xf16>
    %0 = tensor.empty() : tensor<16x32xf16>
    %transposed = linalg.transpose ins(%cst_6 : tensor<32x16xf16>) outs(%0 : tensor<16x32xf16>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<32xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_5 : tensor<32xf16>) outs(%1 : tensor<32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %28 = arith.extf %in : f16 to f32
      linalg.yield %28 : f32
    } -> tensor<32xf32>
    %3 = tensor.empty() : tensor<24x16xf32>
    %4 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<24x16xf16>) outs(%3 : tensor<24x16xf32>) {
    ^bb0(%in: f16, %out: f32):
      %28 = arith.extf %in : f16 to f32
      linalg.yield %28 : f32
    } -> tensor<24x16xf32>
    %5 = tensor.empty() : tensor<16x32xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%transposed : tensor<16x32xf16>) outs(%5 : tensor<16x32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %28 = arith.extf %in : f16 to f32
      linalg.yield %28 : f32
    } -> tensor<16x32xf32>
    %7 = tensor.empty() : tensor<24x32xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<24x32xf32>) -> tensor<24x32xf32>
    %9 = linalg.matmul ins(%4, %6 : tensor<24x16xf32>, tensor<16x32xf32>) outs(%8 : tensor<24x32xf32>) -> tensor<24x32xf32>
    %10 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%2 : tensor<32xf32>) outs(%7 : tensor<24x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<24x32xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%9, %10 : tensor<24x32xf32>, tensor<24x32xf32>) outs(%7 : tensor<24x32xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %28 = arith.addf %in, %in_8 : f32
      linalg.yield %28 : f32
    } -> tensor<24x32xf32>
    %12 = tensor.empty() : tensor<24x32xf16>
    %13 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<24x32xf32>) outs(%12 : tensor<24x32xf16>) {
    ^bb0(%in: f32, %out: f16):
      %28 = arith.truncf %in : f32 to f16
      linalg.yield %28 : f16
    } -> tensor<24x32xf16>
    %14 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%13 : tensor<24x32xf16>) outs(%12 : tensor<24x32xf16>) {
    ^bb0(%in: f16, %out: f16):
      %28 = math.sqrt %cst_1 : f16
      %29 = arith.divf %in, %28 : f16
      %30 = math.erf %29 : f16
      %31 = arith.addf %30, %cst_0 : f16
      %32 = arith.mulf %31, %cst_2 : f16
      %33 = arith.mulf %in, %32 : f16
      linalg.yield %33 : f16
    } -> tensor<24x32xf16>
    %15 = tensor.empty() : tensor<32x8xf16>
    %transposed_7 = linalg.transpose ins(%cst_4 : tensor<8x32xf16>) outs(%15 : tensor<32x8xf16>) permutation = [1, 0] 
    %16 = tensor.empty() : tensor<8xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_3 : tensor<8xf16>) outs(%16 : tensor<8xf32>) {
    ^bb0(%in: f16, %out: f32):
      %28 = arith.extf %in : f16 to f32
      linalg.yield %28 : f32
    } -> tensor<8xf32>
    %18 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%14 : tensor<24x32xf16>) outs(%7 : tensor<24x32xf32>) {
    ^bb0(%in: f16, %out: f32):
      %28 = arith.extf %in : f16 to f32
      linalg.yield %28 : f32
    } -> tensor<24x32xf32>
    %19 = tensor.empty() : tensor<32x8xf32>
    %20 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%transposed_7 : tensor<32x8xf16>) outs(%19 : tensor<32x8xf32>) {
    ^bb0(%in: f16, %out: f32):
      %28 = arith.extf %in : f16 to f32
      linalg.yield %28 : f32
    } -> tensor<32x8xf32>
    %21 = tensor.empty() : tensor<24x8xf32>
    %22 = linalg.fill ins(%cst : f32) outs(%21 : tensor<24x8xf32>) -> tensor<24x8xf32>
    %23 = linalg.matmul ins(%18, %20 : tensor<24x32xf32>, tensor<32x8xf32>) outs(%22 : tensor<24x8xf32>) -> tensor<24x8xf32>
    %24 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%17 : tensor<8xf32>) outs(%21 : tensor<24x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<24x8xf32>
    %25 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%23, %24 : tensor<24x8xf32>, tensor<24x8xf32>) outs(%21 : tensor<24x8xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %28 = arith.addf %in, %in_8 : f32
      linalg.yield %28 : f32
    } -> tensor<24x8xf32>
    %26 = tensor.empty() : tensor<24x8xf16>
    %27 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%25 : tensor<24x8xf32>) outs(%26 : tensor<24x8xf16>) {
    ^bb0(%in: f32, %out: f16):
      %28 = arith.truncf %in : f32 to f16
      linalg.yield %28 : f16
    } -> tensor<24x8xf16>
    return %27 : tensor<24x8xf16>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_8_torch.float16: "0x02000000473B4F3D1D3CC13CDF3C053BDE3C7A3D",
      torch_tensor_8_32_torch.float16: "0x020000003826A730A6AF34202CAC8D315EB16CB1933128AF5728D0A3C4A80EA9302F532082B1AEAEB7ABB12D52AF55310AA910A86F30B02DCC308B2EDDAA82AFBCA2AF3098AB3FB1A32C823171AAAFB022B1AC29DAA2B7AD93284C2C80306430C6A6FDB01DB14831002DEF2CE5B03D315C311B31C6B045ACC8AF5B31DCAC2AADED2D3CAD92ADEBA35AA468B0B730FEAC032CEC30B52D6826D03015263CAD5A315B2985B171AAB5AFF63079A728B1B1A11B2FE129282B3424382C83A980AC4AB143B0E72CB3AE7E26392B692256AF693194AEA73080B071A9282E9FACC130C9AFC0B01AAD5127353167AD0C2CACA9E8A8293062B0CF24523138A66430F8AA8E3079B186A6F3A7552B702C5830BEA62E9FBF2F1FAAF63088AFE6A4DDA00C2DBC2F2CA7B0B09B2DC52A8B2CFBAE482F5C31DB2349B1F12F32B0342994264CADE12B0FB127292CAFE5A4D225D23066AD3F2FC0A560ADEDB031B18631A5A98520222AB12FD430963031B040A7B2AE77AE5E294F3188B0D92EDEAD68A87E301EA91F24E9AFD130DAA523B0A02A06B07DB084217C3067AA532DDC30812FEFADF6A41FAB8CB0C9044230C43039242429E6AC4530B5ACDCAFF826C82E1AB11D31122CEDAFE0A8E83057B09DAA6C2BF5B0342EE42D042F37AFA231B5AEA6316EB10AB1F32EBB24392144AEBFAC9EAA83B1B4200028E7884F2B5E31042A24ACA8AC3DAFD8AF4AA701A8",
      torch_tensor_32_torch.float16: "0x020000005B3C3C3C203A9E3A8B3C3839543CDE3C6C3AA93DBD3BE83CFB3DC73A163DDB3A6A3B523BFA3B7D3A783C133C453D313B333C833AA638CF3C423C663AA63A863C",
      torch_tensor_32_16_torch.float16: "0x02000000AB974B3096B2E3B12AAE4A2C129D5832AEA53C2CD6AC4AAAA5B34CB198AEBE20532ECD306CB1F8AED02DA53296AAFD3128A9C6263E336CB309B10DAC3DAEE9322FB15EAF97B17EB3ACB0E032242FC12FBB221AB06A2978B3C8B120B00C31B13019AF9EA01E31F4335A2E53285D31B6B0F72934B28BB122B03D2F6F2EBDB0D52C64300AA8E3206A2BF730AE332AB2DDAD4A2EA132F6320F335E2AF5B2E32501B175B31C331532FBB3FD2964A944A953AF272EBDB0DE2D0C30BA31FC2DEBB331B1FD2FB32A3EB29BB087336431FAAE07AC9FB39A9C06B22CB20EA3CE288DAEBF30DEB042337B31BFB2F7ABC721AB28972B472EAB23CFAF922FADB3BEB001ACCBAF99AD8FB2CFAAD72A36B192A2BA3194A61D1F85A57A2A1631943315319833A1A430B396AF7231A396F4AF21B27DB3C1B27EAA63305330B7B3FE3043B2C4AA7DAE2AAA48AA2EB3E8B202A99F1A45AF072E33B352A4093387AE3933CB2D38B3103163A724AF663277B2DE26B3AAB731772CB02FA72DB2ABBBAA98B256305A327931A5B1B521A4B167B0A9B0782DC4B0969D622128310CB27EB1A5B09931C0ADBF32C92D0D289F9753AA04284FAB3297152842B231B076327EB298A4EA33C82D401FEFB2ED2FB3B18BAC5EADBDA89A199932FD272A33E5300FB12D2FA8B1C8AEB52C482D003227AD8F0E1E30BDB3C9319EB20E1B71A937B03B289E32ADACC0B0EBADEEB3392FAFAF57B19CB09A303D302432CE2D58AD79ACBA2C94325A2C92AF85AF90B3EA2A7DB022B3043332B148A7952C142062B177B260323629A3325DADB62C51ABB1A1DFB0692D0F2D489D32ABEEB08831F5B18E2E61ADB8AFC02928B05F2B492AF1B15429D12E552E07A88FB2EFA88F2DD7AD132E54312DB00D199E2E04255925FE274AB208258A313533B4304A28792FC9AFA1B2E1B2FB33143188B1432E0B32FF33FF32333256AB9DAD92327C30D0B03133BB2F5C3004B1972C9CAD4032C2A93B2EAF29CF2E70ADCD2F96B13A2B6AB1E4B36DB2513254308133693225B376B12CA932B18E310CB2CEAFBBB38BB094328D32BA312D321D3319AC0A2F21334B2DFF332630F9309AADAD2F5B27A4AB82B07DB028B25F31B03149A7A1B02F321E31C2248EAF5A338B2E13B2A8331332D5AD7F308CB004A9CB324A21A8B159AD58AC2CAA20266633DA22F1B09022AC2FF02F50B3BAA9F2B1D4AEC42DAEB1F32DCA32332455B1BCADFD2A19B2F32F43B3B1B3C6B37EAA613192B3A63266AEB02CD62137B3A2324F30F4330B3048B1AD32E122962F6AB29AACDBB33BAEE72A48B21A2D4B3075285AB134B2F0AC062FE4339A3035A79C2DD9B3D5B2772F88B0B32FA6B1EDAF97B22D3085A62832F3306D301E20F2ACF5AA4128EE2F9BB1B732F5A6B4B254B01433513369B3A4310230BC30C63250B00D2D8C2EBAAC5B2D9AACF230"
    }
  }
#-}
