tensorcore_library(TensorCoreRunTool
  Arguments.cpp
  Files.cpp
  Info.cpp
  Profile.cpp
  Report.cpp
  Run.cpp
  Tuning.cpp

  LINK TensorCoreCheck TensorCoreDriver TensorCoreSimulator TensorCoreTuner
)
