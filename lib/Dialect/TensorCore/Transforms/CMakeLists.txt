tensorcore_passes(TensorCore)
tensorcore_library(USES Dialect/Host/IR Dialect/Simt/IR
                        Dialect/TensorCore/IR Support)
