tensorcore_library(USES Kernels/Gemm)
