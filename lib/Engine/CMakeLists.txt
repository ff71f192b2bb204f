tensorcore_library(TensorCoreEngine
  Assembler.cpp
  EmitPTX.cpp
  Program.cpp

  LINK TensorCorePipeline TensorCoreRuntime
)
