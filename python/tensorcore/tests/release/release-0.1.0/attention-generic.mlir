"builtin.module"() ({
  "func.func"() <{function_type = (tensor<1x8x256x128xbf16>, tensor<1x2x256x128xbf16>, tensor<1x2x256x128xbf16>) -> tensor<1x8x256x128xbf16>, sym_name = "attend"}> ({
  ^bb0(%arg0: tensor<1x8x256x128xbf16>, %arg1: tensor<1x2x256x128xbf16>, %arg2: tensor<1x2x256x128xbf16>):
    %0 = "tensor.empty"() : () -> tensor<1x8x256x128xbf16>
    %1 = "tensorcore.attention"(%arg0, %arg1, %arg2, %0) <{causal = #tensorcore<corner upper_left>, operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0, 0, 0, 0>}> ({
    }) : (tensor<1x8x256x128xbf16>, tensor<1x2x256x128xbf16>, tensor<1x2x256x128xbf16>, tensor<1x8x256x128xbf16>) -> tensor<1x8x256x128xbf16>
    "func.return"(%1) : (tensor<1x8x256x128xbf16>) -> ()
  }) : () -> ()
}) : () -> ()

