tensorcore_library(TensorCoreCheck
  Benchmark.cpp
  Checker.cpp
  DeviceArrays.cpp
  HostArray.cpp
  Npy.cpp
  Reference.cpp

  LINK TensorCoreEngine TensorCoreSupport TensorCoreToLinalg
       TensorCoreTransforms
)
