# The targets that other projects link, through `find_package(TensorCore)` or
# `add_subdirectory`.

include(CMakePackageConfigHelpers)

add_library(TensorCoreEmbedding INTERFACE)
target_link_libraries(TensorCoreEmbedding INTERFACE TensorCore MLIR LLVM)
target_compile_features(TensorCoreEmbedding INTERFACE cxx_std_17)
# The installed package finds MLIR anew.
target_include_directories(TensorCoreEmbedding SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>")

set(libraries TensorCoreSharedRuntime TensorCore TensorCoreEmbedding)
set(names Runtime Compiler Pipeline)
foreach(library name IN ZIP_LISTS libraries names)
  add_library(TensorCore::${name} ALIAS ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
endforeach()
foreach(tool IN LISTS tools)
  add_executable(TensorCore::${tool} ALIAS ${tool})
endforeach()
set_target_properties(TensorCore PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# The tools look for their library in `lib`, whatever the system's habit.
install(TARGETS ${libraries} ${tools} EXPORT TensorCoreTargets
        LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(TARGETS TensorCorePlugin LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tensorcore-c DESTINATION include)
install(FILES ${PROJECT_SOURCE_DIR}/include/tensorcore/Pipeline/Pipeline.h
        DESTINATION include/tensorcore/Pipeline)

set(package lib/cmake/TensorCore)
install(EXPORT TensorCoreTargets NAMESPACE TensorCore:: DESTINATION ${package})
configure_file(cmake/TensorCoreConfig.cmake.in TensorCoreConfig.cmake @ONLY)
write_basic_package_version_file(TensorCoreConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TensorCoreConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/TensorCoreConfigVersion.cmake
        DESTINATION ${package})
