tensorcore_library(TensorCoreEngine
  Assembler.cpp
  Program.cpp

  LINK TensorCorePipeline TensorCoreRuntime
)
