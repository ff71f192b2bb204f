tensorcore_library(USES Dialect/Simt/IR Kernels Kernels/Simt)
