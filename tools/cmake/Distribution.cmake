# One shared library with the C API and the tools, and thin executables over it.
# It is linked twice from the same objects: against the shared MLIR for
# development, and self-contained for the wheel.

set(tools tc-opt tc-compile tc-run tc-cache tc-calibrate tc-lsp-server)
set(mains tensorcoreOptMain tensorcoreCompileMain tensorcoreRunMain
          tensorcoreCacheMain tensorcoreCalibrateMain tensorcoreLSPMain)
set(roots TensorCoreRuntime TensorCoreCAPI TensorCoreOptTool TensorCoreCompileTool
          TensorCoreRunTool TensorCoreCacheTool TensorCoreCalibrateTool
          TensorCoreLSPTool)

function(tensorcore_distribution library prefix folder)
  add_library(${library} SHARED ${ARGN} ${PROJECT_BINARY_DIR}/Precompiled.cpp)
  foreach(root IN LISTS roots)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${root}>)
  endforeach()
  target_link_libraries(${library} PRIVATE ${roots})
  target_link_options(${library} PRIVATE LINKER:--no-undefined)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME TensorCore
                        LIBRARY_OUTPUT_DIRECTORY ${folder}/lib)
  foreach(tool main IN ZIP_LISTS tools mains)
    add_executable(${prefix}${tool} ${ARGN} cmake/Main.cpp)
    target_compile_definitions(${prefix}${tool} PRIVATE
                               TENSORCORE_TOOL_MAIN=${main})
    target_link_libraries(${prefix}${tool} PRIVATE ${library})
    set_target_properties(${prefix}${tool} PROPERTIES OUTPUT_NAME ${tool}
                          RUNTIME_OUTPUT_DIRECTORY ${folder}/bin
                          BUILD_WITH_INSTALL_RPATH ON
                          INSTALL_RPATH $ORIGIN/../lib)
  endforeach()
endfunction()

tensorcore_distribution(TensorCore "" ${PROJECT_BINARY_DIR})
target_link_libraries(TensorCore PRIVATE MLIR LLVM)

# For object files, with no LLVM.
add_library(TensorCoreSharedRuntime SHARED $<TARGET_OBJECTS:TensorCoreRuntime>)
target_link_libraries(TensorCoreSharedRuntime PRIVATE ${CMAKE_DL_LIBS})
target_link_options(TensorCoreSharedRuntime PRIVATE LINKER:--no-undefined
  LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/Runtime.map)
set_target_properties(TensorCoreSharedRuntime PROPERTIES
  OUTPUT_NAME TensorCoreRuntime LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_library(TensorCorePlugin MODULE Plugin/Plugin.cpp)
target_link_libraries(TensorCorePlugin PRIVATE TensorCore)
set_target_properties(TensorCorePlugin PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

set(standalone ${PROJECT_BINARY_DIR}/standalone)
tensorcore_distribution(TensorCoreStandalone standalone- ${standalone}
                        EXCLUDE_FROM_ALL)
target_sources(TensorCoreStandalone PRIVATE cmake/OlderLinux.cpp)
# The archives are named as files, because the imported targets of MLIR's would
# bring in the shared LLVM. The linker takes only what is used.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a
                   ${LLVM_LIBRARY_DIR}/libPolly*.a)
list(FILTER archives EXCLUDE REGEX "Test|TableGen|CAPI")
find_library(TENSORCORE_ZSTD NAMES libzstd.a zstd)
target_link_libraries(TensorCoreStandalone PRIVATE -Wl,--start-group ${archives}
                      -Wl,--end-group ${TENSORCORE_ZSTD} z)
target_link_options(TensorCoreStandalone PRIVATE -s LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/Standalone.map
  $<$<BOOL:${TENSORCORE_HAS_LLD}>:LINKER:--icf=all>)
set_target_properties(TensorCoreStandalone PROPERTIES SKIP_BUILD_RPATH ON)

list(TRANSFORM tools PREPEND standalone- OUTPUT_VARIABLE executables)
add_custom_target(tensorcore-wheel DEPENDS ${executables} TensorCoreSharedRuntime)
install(DIRECTORY ${standalone}/bin ${standalone}/lib DESTINATION tensorcore
        USE_SOURCE_PERMISSIONS COMPONENT wheel EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/examples DESTINATION tensorcore
        COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS TensorCoreSharedRuntime LIBRARY DESTINATION tensorcore/lib
        COMPONENT wheel EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tensorcore-c
        DESTINATION tensorcore/include COMPONENT wheel EXCLUDE_FROM_ALL
        PATTERN Dialect.h EXCLUDE)
