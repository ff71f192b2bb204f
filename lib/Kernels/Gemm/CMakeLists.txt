tensorcore_library(USES Kernels)
