tensorcore_passes(Kernels)
tensorcore_library(USES Codegen)
