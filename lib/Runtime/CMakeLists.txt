tensorcore_library(TensorCoreRuntime NO_MLIR
  Activity.cpp
  Arguments.cpp
  Call.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  CudaMeters.cpp
  CudaModule.cpp
  CudaWorkspaces.cpp
  Device.cpp
  Footprint.cpp
  Function.cpp
  Nvtx.cpp
  Object.cpp
  Process.cpp
  Temporaries.cpp
)
target_link_libraries(TensorCoreRuntime PUBLIC ${CMAKE_DL_LIBS})
