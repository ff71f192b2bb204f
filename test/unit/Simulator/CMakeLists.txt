tensorcore_unit_test(TensorCoreSimulatorTests
  AccessTest.cpp
  AsyncStoreTest.cpp
  AtomicTest.cpp
  DependentLaunchTest.cpp
  DeviceTest.cpp
  Harness.cpp
  MmaTest.cpp
  SyncTest.cpp
  TmaTest.cpp
  WgmmaTest.cpp

  LINK TensorCoreSimulator
)
