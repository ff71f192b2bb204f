file(CONFIGURE OUTPUT Version.h
     CONTENT "#define TENSORCORE_VERSION \"${PROJECT_VERSION}\"\n")
tensorcore_library(NO_MLIR)
