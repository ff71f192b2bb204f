func.func @gemm(%a: memref<128x64xf16>, %b: memref<64x128xf16>,
                %c: memref<128x128xf32>) {
  tensorcore.gemm ins(%a, %b : memref<128x64xf16>, memref<64x128xf16>)
    outs(%c : memref<128x128xf32>)
  return
}
