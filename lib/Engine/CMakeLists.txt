tensorcore_library(TensorCoreEngine
  Assembler.cpp
  Cache.cpp
  Compiler.cpp
  DeviceChoice.cpp
  DiskCache.cpp
  Program.cpp
  Targets.cpp

  LINK TensorCorePipeline TensorCoreRuntime
)
