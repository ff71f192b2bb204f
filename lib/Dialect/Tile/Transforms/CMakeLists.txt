tensorcore_passes(Tile)
tensorcore_library(USES Dialect/Host/IR Dialect/TensorCore/IR Dialect/Tile/IR)
