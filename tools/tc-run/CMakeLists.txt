tensorcore_library(TensorCoreRunTool
  Files.cpp
  Info.cpp
  Report.cpp
  Run.cpp

  LINK TensorCoreCheck TensorCoreDriver TensorCoreSimulator
)
