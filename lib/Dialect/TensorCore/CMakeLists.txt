tensorcore_library(TensorCoreDialect
  IR/Attributes.cpp
  IR/Bufferization.cpp
  IR/Dialect.cpp
  IR/Ops.cpp
  IR/Verifier.cpp

  LINK TensorCoreHardware
)

tensorcore_library(TensorCoreTransforms
  Transforms/Bufferize.cpp
  Transforms/CostModel.cpp
  Transforms/Legality.cpp
  Transforms/Problem.cpp
  Transforms/ResolvePrecision.cpp
  Transforms/Schedule.cpp
  Transforms/Search.cpp
  Transforms/SelectInstruction.cpp
  Transforms/SelectLayouts.cpp
  Transforms/SelectTiles.cpp
  Transforms/SetTarget.cpp
  Transforms/UnifiedCostModel.cpp

  LINK TensorCoreDialect
)
