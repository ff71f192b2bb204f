func.func @"1 */\22\0Aint main(\\);\FF"(%a: memref<8x8xf16>, %c: memref<8x8xf16>) {
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>) loc("*/\22\0A\FF":1:1)
  return
}

func.func @int(%value: f32, %out: memref<8xbf16>) {
  %narrow = arith.truncf %value : f32 to bf16
  linalg.fill ins(%narrow : bf16) outs(%out : memref<8xbf16>)
  return
}

func.func @nothing() {
  return
}
