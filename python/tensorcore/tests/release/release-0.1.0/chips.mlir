// On sm_80, @large takes more than 99 KiB of shared memory, and @small less.
func.func @large(%a: memref<256x8192xf16>, %b: memref<256x8192xf16>, %c: memref<256x256xf32>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %b : memref<256x8192xf16>, memref<256x8192xf16>) outs(%c : memref<256x256xf32>)
  return
}

func.func @small(%a: memref<16x32xf16>, %b: memref<16x32xf16>, %c: memref<16x16xf32>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %b : memref<16x32xf16>, memref<16x32xf16>) outs(%c : memref<16x16xf32>)
  return
}
