find_package(GTest REQUIRED CONFIG)

add_executable(TensorCoreSimulatorTests
  AccessTest.cpp
  DeviceTest.cpp
  Harness.cpp
  MmaTest.cpp
  SyncTest.cpp
  TmaTest.cpp
  WgmmaTest.cpp)
target_link_libraries(TensorCoreSimulatorTests PRIVATE
  TensorCoreSimulator GTest::gmock_main MLIR LLVM)

# The precompiled header fits only code that is compiled as the libraries are.
set_target_properties(TensorCoreSimulatorTests PROPERTIES
                      POSITION_INDEPENDENT_CODE OFF)
target_compile_options(TensorCoreSimulatorTests PRIVATE -fPIC)
target_precompile_headers(TensorCoreSimulatorTests REUSE_FROM
                          TensorCorePrecompiled)

add_test(NAME simulator COMMAND TensorCoreSimulatorTests)
