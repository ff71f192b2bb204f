# Compiler settings, and the functions that declare the project's libraries.

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(CheckLinkerFlag)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
add_compile_options(-Wall -Wextra -Wno-unused-parameter -ffunction-sections
                    -fdata-sections -fno-exceptions
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(NOT LLVM_ENABLE_RTTI)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()

check_linker_flag(CXX -fuse-ld=lld TENSORCORE_HAS_LLD)
if(TENSORCORE_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

find_program(TENSORCORE_CCACHE ccache)
if(TENSORCORE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these settings ccache skips files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${TENSORCORE_CCACHE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  endif()
endif()

# MLIR's headers take longer to parse than any file here takes to compile.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(TensorCorePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_precompile_headers(TensorCorePrecompiled PRIVATE
                          ${CMAKE_CURRENT_LIST_DIR}/Precompiled.h)

add_custom_target(TensorCoreHeaders)

# tensorcore_tablegen(<file.td> <output> <flag>... [AND <output> <flag>...]...)
function(tensorcore_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  string(REPLACE ";AND;" "|" runs "${ARGN}")
  string(REPLACE ";" " " runs "${runs}")
  string(REPLACE "|" ";" runs "${runs}")
  foreach(run IN LISTS runs)
    separate_arguments(run)
    mlir_tablegen(${run})
  endforeach()
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(MAKE_C_IDENTIFIER "${folder}_${source}" target)
  add_custom_target(${target} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(TensorCoreHeaders ${target})
endfunction()

# tensorcore_library(<name> [NO_MLIR] <source>... [LINK <library>...])
#
# LINK names the project's own libraries. MLIR and LLVM are added by whatever
# links last, so that one set of objects serves the shared and the
# self-contained build. NO_MLIR marks a library that includes no MLIR header.
function(tensorcore_library name)
  cmake_parse_arguments(ARG NO_MLIR "" LINK ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(NOT ARG_NO_MLIR)
    add_dependencies(${name} TensorCoreHeaders)
    target_precompile_headers(${name} REUSE_FROM TensorCorePrecompiled)
  endif()
endfunction()
