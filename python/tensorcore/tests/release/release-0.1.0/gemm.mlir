func.func @f(%a: memref<128x14336xf16>, %b: memref<4096x14336xf16>, %c: memref<128x4096xf16>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %b : memref<128x14336xf16>, memref<4096x14336xf16>) outs(%c : memref<128x4096xf16>)
  return
}
