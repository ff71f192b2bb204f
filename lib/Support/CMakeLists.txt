tensorcore_library(TensorCoreSupport
  Aliases.cpp
  Arrays.cpp
  HostJIT.cpp
  Int.cpp
  Optimize.cpp
  Scalars.cpp
  Source.cpp
  Types.cpp
  Views.cpp

  LINK TensorCoreHardware
)
