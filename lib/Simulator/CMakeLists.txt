set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

tensorcore_library(TensorCoreSimulator
  Accumulators.cpp
  Cluster.cpp
  Decoder.cpp
  Fiber.cpp
  GlobalMemory.cpp
  Instructions/Access.cpp
  Instructions/AsyncCopy.cpp
  Instructions/Barrier.cpp
  Instructions/MatrixCopy.cpp
  Instructions/MBarrier.cpp
  Instructions/Mma.cpp
  Instructions/Scalar.cpp
  Instructions/Tma.cpp
  Instructions/Warp.cpp
  Instructions/Wgmma.cpp
  Numerics.cpp
  Program.cpp
  SharedMemory.cpp
  Simulator.cpp
  TensorMap.cpp
  Thread.cpp
  LINK TensorCoreRuntime TensorCoreSupport TensorCoreTileDialect Boost::context)
