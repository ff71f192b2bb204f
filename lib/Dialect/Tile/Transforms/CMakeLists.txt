tensorcore_passes(Tile)
tensorcore_library(USES Dialect/Tile/IR)
