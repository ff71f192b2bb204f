add_subdirectory(Conversion)
add_subdirectory(Dialect/TensorCore)
add_subdirectory(Dialect/Tile)
