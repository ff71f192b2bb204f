tensorcore_library(TensorCoreCheck
  AttentionReference.cpp
  Benchmark.cpp
  Checker.cpp
  Comparison.cpp
  DeviceArrays.cpp
  HostArray.cpp
  HostMath.cpp
  Npy.cpp
  Observations.cpp
  Probe.cpp
  RandomArguments.cpp
  Reference.cpp
  Safetensors.cpp
  StoredArray.cpp

  LINK TensorCoreEngine TensorCoreSupport TensorCoreToLinalg
       TensorCoreTransforms
)
