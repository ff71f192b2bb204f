tensorcore_library(NO_MLIR)
