tensorcore_library(NO_MLIR USES ABI)
target_link_libraries(TensorCoreRuntime PUBLIC ${CMAKE_DL_LIBS})
