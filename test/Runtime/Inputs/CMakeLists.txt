# Tests reach this libcuda.so.1 through LD_LIBRARY_PATH.
add_library(TensorCoreMockDriver SHARED
  MockContexts.cpp
  MockDriver.cpp
  MockGraphs.cpp
  MockMemory.cpp
  Unsupported.cpp)
target_include_directories(TensorCoreMockDriver PRIVATE
                           ${PROJECT_SOURCE_DIR}/lib/Runtime)
set_target_properties(TensorCoreMockDriver PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  UNITY_BUILD OFF
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/mock-driver)
add_dependencies(TensorCoreTestPrograms TensorCoreMockDriver)
