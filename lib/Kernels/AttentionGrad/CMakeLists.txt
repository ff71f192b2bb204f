tensorcore_library(USES Kernels/Attention)
