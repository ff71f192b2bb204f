cmake_minimum_required(VERSION 3.25)
project(Embedding LANGUAGES C CXX)

set(TENSORCORE_SOURCE "" CACHE PATH "A checkout to build, in place of the package")
if(TENSORCORE_SOURCE)
  add_subdirectory(${TENSORCORE_SOURCE} tensorcore EXCLUDE_FROM_ALL)
else()
  find_package(TensorCore 0.1 REQUIRED)
endif()

# A compiler with our passes among its own.
add_executable(compiler compiler.cpp)
target_link_libraries(compiler PRIVATE TensorCore::Pipeline)

# A program that compiles as it runs.
add_executable(jit jit.c)
target_link_libraries(jit PRIVATE TensorCore::Compiler)

# A program that is compiled ahead of time, and links no LLVM.
set(model ${CMAKE_CURRENT_SOURCE_DIR}/scaled.mlir)
add_custom_command(OUTPUT scaled.o scaled.h DEPENDS ${model}
  COMMAND TensorCore::tc-compile ${model} --chip sm_80,sm_90a --emit object -o scaled.o)
find_library(CUDA_DRIVER NAMES libcuda.so.1)
if(CUDA_DRIVER)
  add_executable(ahead ahead.c scaled.o scaled.h)
  target_include_directories(ahead PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(ahead PRIVATE TensorCore::Runtime ${CUDA_DRIVER})
endif()
