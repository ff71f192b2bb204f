tensorcore_library(TensorCoreRunTool
  Arguments.cpp
  Files.cpp
  Info.cpp
  Report.cpp
  Run.cpp

  LINK TensorCoreCheck TensorCoreDriver TensorCoreSimulator
)
