tensorcore_library(TensorCoreCalibrateTool
  Fit.cpp
  Products.cpp
  Sweep.cpp
  tc-calibrate.cpp

  LINK TensorCoreDriver
)
