cmake_minimum_required(VERSION 3.25)
project(TensorCore VERSION 0.1.0 LANGUAGES C CXX)

option(TENSORCORE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "tensorcore needs MLIR 22, but ${MLIR_DIR} is "
                      "${LLVM_PACKAGE_VERSION}; set MLIR_DIR")
endif()

include(tools/cmake/TensorCore.cmake)

add_subdirectory(lib)
add_subdirectory(tools)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(python)
endif()
if(TENSORCORE_BUILD_TESTS)
  add_subdirectory(test)
endif()
