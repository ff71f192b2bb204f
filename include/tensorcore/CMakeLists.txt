add_subdirectory(Conversion)
add_subdirectory(Dialect/TensorCore)
add_subdirectory(Dialect/Tile)

file(CONFIGURE OUTPUT Version.h
     CONTENT "#define TENSORCORE_VERSION \"${PROJECT_VERSION}\"\n")
