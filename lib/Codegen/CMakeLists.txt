tensorcore_library(USES Dialect/Tile/IR Schedule)
