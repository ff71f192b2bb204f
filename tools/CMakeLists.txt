include_directories(Driver)

foreach(folder Driver tc-cache tc-calibrate tc-compile tc-lsp-server tc-opt tc-run)
  add_subdirectory(${folder})
endforeach()

include(cmake/Distribution.cmake)
include(cmake/Package.cmake)
