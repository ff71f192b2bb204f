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

include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib
                    ${PROJECT_BINARY_DIR}/lib)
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

# Generates the declarations and the reference page of a folder's Passes.td.
function(tensorcore_passes name)
  tensorcore_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name ${name}
                      AND Passes.md -gen-pass-doc)
endfunction()

# The target of a folder of lib: Kernels/Gemm is TensorCoreKernelsGemm.
function(tensorcore_get_target folder result)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/lib ${folder})
  string(REPLACE "/" "" name ${name})
  set(${result} TensorCore${name} PARENT_SCOPE)
endfunction()

# tensorcore_library([NAME <target>] [NO_MLIR] [USES <folder of lib>...])
#
# Makes a library of the sources under the current folder, apart from those of
# subfolders that are libraries themselves. Its sources may include the headers
# of the folders that it USES, and of those that they use. A folder may hold a
# `*`. tools/check-includes.py enforces this.
#
# MLIR and LLVM are added by whatever links last, so that one set of objects
# serves the shared and the self-contained build. NO_MLIR marks a library that
# includes no MLIR header.
function(tensorcore_library)
  cmake_parse_arguments(ARG NO_MLIR NAME USES ${ARGN})
  set(name ${ARG_NAME})
  if(NOT name)
    tensorcore_get_target(${CMAKE_CURRENT_SOURCE_DIR} name)
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE
       ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  file(GLOB others RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(other IN LISTS others)
    cmake_path(GET other PARENT_PATH folder)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()

  set(scope PUBLIC)
  if(sources)
    add_library(${name} STATIC ${sources})
  else()
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  foreach(pattern IN LISTS ARG_USES)
    file(GLOB lists ${PROJECT_SOURCE_DIR}/lib/${pattern}/CMakeLists.txt)
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      tensorcore_get_target(${folder} used)
      target_link_libraries(${name} ${scope} ${used})
    endforeach()
  endforeach()
  if(sources AND NOT ARG_NO_MLIR)
    add_dependencies(${name} TensorCoreHeaders)
    target_precompile_headers(${name} REUSE_FROM TensorCorePrecompiled)
  endif()
endfunction()
