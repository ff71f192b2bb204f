tensorcore_library(TensorCoreRuntime NO_MLIR
  Arguments.cpp
  Call.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  CudaModule.cpp
  CudaWorkspaces.cpp
  Device.cpp
  Footprint.cpp
  Temporaries.cpp
)
target_link_libraries(TensorCoreRuntime PUBLIC ${CMAKE_DL_LIBS})
