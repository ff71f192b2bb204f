# The extension module of the Python package. It uses only the stable ABI, so one
# build serves Python 3.11 and later, and it finds libTensorCore at run time.

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "the wheel needs Python's headers; Debian has them in "
                        "python3-dev")
  endif()
  message(STATUS "Without the headers of Python 3.11 or later, no wheel can be built")
  return()
endif()

add_library(tensorcore-python MODULE EXCLUDE_FROM_ALL native/Arguments.cpp
            native/DLPack.cpp native/Library.cpp native/Module.cpp
            native/Workspace.cpp)
target_compile_definitions(tensorcore-python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tensorcore-python PRIVATE Python::Module ${CMAKE_DL_LIBS})
set_target_properties(tensorcore-python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so CXX_VISIBILITY_PRESET hidden)
add_dependencies(tensorcore-wheel tensorcore-python)
install(TARGETS tensorcore-python LIBRARY DESTINATION tensorcore
        COMPONENT wheel EXCLUDE_FROM_ALL)
