tensorcore_library(USES Conversion Dialect/TensorCore/IR)
