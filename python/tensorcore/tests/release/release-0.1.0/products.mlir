// Products whose rates differ between cards, for up to 1024 rows.
#rows = [#tensorcore.range<dim = 0, min = 1, max = 1024>]

func.func @halves(%a: memref<?x2048xf16> {tensorcore.ranges = #rows},
                  %b: memref<2048x2048xf16>, %c: memref<?x2048xf16>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %b : memref<?x2048xf16>, memref<2048x2048xf16>) outs(%c : memref<?x2048xf16>)
  return
}

func.func @bytes(%a: memref<?x2048xi8> {tensorcore.ranges = #rows},
                 %b: memref<2048x2048xi8>, %c: memref<?x2048xi32>) {
  tensorcore.gemm {transpose_b}
    ins(%a, %b : memref<?x2048xi8>, memref<2048x2048xi8>) outs(%c : memref<?x2048xi32>)
  return
}
