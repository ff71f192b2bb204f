tensorcore_library(TensorCoreRuntime NO_MLIR
  Call.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  CudaModule.cpp
)
target_link_libraries(TensorCoreRuntime PUBLIC ${CMAKE_DL_LIBS})
