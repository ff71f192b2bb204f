tensorcore_library(TensorCoreSupport
  Arrays.cpp
  HostJIT.cpp
  Int.cpp
  Optimize.cpp
  Source.cpp
  Views.cpp
)
