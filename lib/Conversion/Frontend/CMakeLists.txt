tensorcore_library(USES Conversion Dialect/Frontend Dialect/Host/IR
                        Dialect/Simt/IR Dialect/TensorCore/IR)
