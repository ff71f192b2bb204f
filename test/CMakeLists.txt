find_package(GTest REQUIRED CONFIG)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(TENSORCORE_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR}
             REQUIRED)

add_custom_target(TensorCoreTestPrograms)
add_dependencies(TensorCoreTestPrograms tc-cache tc-calibrate tc-compile
                 tc-lsp-server tc-opt tc-run TensorCorePlugin
                 TensorCoreSharedRuntime)

# tensorcore_unit_test(<name> <source>... LINK <library>...)
#
# lit finds the program, and runs each of its tests.
function(tensorcore_unit_test name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} GTest::gmock_main MLIR LLVM)
  # The precompiled header fits only code that is compiled as the libraries are.
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE OFF
    OUTPUT_NAME ${name}.unit
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/unit)
  target_compile_options(${name} PRIVATE -fPIC)
  target_precompile_headers(${name} REUSE_FROM TensorCorePrecompiled)
  add_dependencies(TensorCoreTestPrograms ${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(Runtime/Inputs)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
file(CONFIGURE OUTPUT unit/lit.site.cfg.py @ONLY CONTENT
     "lit_config.load_config(config, r'@CMAKE_CURRENT_SOURCE_DIR@/unit/lit.cfg.py')
config.test_source_root = config.test_exec_root = r'@CMAKE_CURRENT_BINARY_DIR@/unit'
")

add_custom_target(check-tensorcore USES_TERMINAL
  COMMAND ${TENSORCORE_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_BINARY_DIR}/unit)
add_dependencies(check-tensorcore TensorCoreTestPrograms)
