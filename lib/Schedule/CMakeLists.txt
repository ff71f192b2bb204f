tensorcore_passes(Schedule)
tensorcore_library(USES Dialect/Host/IR Dialect/TensorCore/IR Support)
