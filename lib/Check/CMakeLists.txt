tensorcore_library(TensorCoreCheck
  AttentionReference.cpp
  Benchmark.cpp
  Checker.cpp
  Comparison.cpp
  DeviceArrays.cpp
  FloatFormat.cpp
  HostArray.cpp
  HostMath.cpp
  Npy.cpp
  Observations.cpp
  Probe.cpp
  RandomArguments.cpp
  Reference.cpp
  Safetensors.cpp
  StoredArray.cpp
  Work.cpp

  LINK TensorCoreEngine TensorCoreSupport TensorCoreToLinalg
       TensorCoreTransforms
)
