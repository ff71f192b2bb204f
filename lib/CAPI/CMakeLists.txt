tensorcore_library(TensorCoreCAPI
  Compile.cpp
  Devices.cpp
  Dialect.cpp
  HostArrays.cpp
  Profile.cpp

  LINK TensorCoreEngine TensorCoreSimulator TensorCoreTuner
)
