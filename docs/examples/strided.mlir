// Views instead of copies: the scores of one attention head, whose queries and
// keys are blocks of columns of one buffer, written into rows with padding.
!queries = memref<200x64xf16, strided<[192, 1]>>
!keys = memref<200x64xf16, strided<[192, 1], offset: 64>>
!scores = memref<200x200xf32, strided<[256, 1]>>

func.func @scores(%qkv: memref<200x192xf16>, %scores: !scores) {
  %q = memref.subview %qkv[0, 0] [200, 64] [1, 1] : memref<200x192xf16> to !queries
  %k = memref.subview %qkv[0, 64] [200, 64] [1, 1] : memref<200x192xf16> to !keys
  tensorcore.gemm {transpose_b} ins(%q, %k : !queries, !keys) outs(%scores : !scores)
  return
}
