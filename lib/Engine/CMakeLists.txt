tensorcore_library(TensorCoreEngine
  Assembler.cpp
  Cache.cpp
  Compiler.cpp
  DiskCache.cpp
  Program.cpp

  LINK TensorCorePipeline TensorCoreRuntime
)
