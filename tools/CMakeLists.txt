include_directories(Driver)

tensorcore_library(TensorCoreDriver Driver/Driver.cpp LINK TensorCoreEngine)
tensorcore_library(TensorCoreOptTool tc-opt/tc-opt.cpp LINK TensorCoreDriver)
tensorcore_library(TensorCoreCompileTool tc-compile/Header.cpp
                   tc-compile/ObjectFile.cpp tc-compile/tc-compile.cpp
                   LINK TensorCoreDriver)
tensorcore_library(TensorCoreLSPTool tc-lsp-server/tc-lsp-server.cpp
                   LINK TensorCoreDriver)
tensorcore_library(TensorCoreCacheTool tc-cache/tc-cache.cpp
                   LINK TensorCoreDriver)
add_subdirectory(tc-calibrate)
add_subdirectory(tc-run)

include(cmake/Distribution.cmake)
include(cmake/Package.cmake)
