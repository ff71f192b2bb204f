tensorcore_library(USES Conversion Dialect/Tile/IR Support)
