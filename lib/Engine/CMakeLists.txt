tensorcore_library(TensorCoreEngine
  Assembler.cpp
  Cache.cpp
  Compiler.cpp
  DiskCache.cpp
  EmitPTX.cpp
  Program.cpp

  LINK TensorCorePipeline TensorCoreRuntime
)
