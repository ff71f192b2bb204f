tensorcore_library(TensorCoreDialect
  IR/Attributes.cpp
  IR/Bufferization.cpp
  IR/Convolution.cpp
  IR/Dialect.cpp
  IR/Ops.cpp
  IR/Verifier.cpp

  LINK TensorCoreHardware
)

tensorcore_library(TensorCoreTransforms
  Transforms/Bufferize.cpp
  Transforms/Calibration.cpp
  Transforms/Checks.cpp
  Transforms/CostModel.cpp
  Transforms/Explain.cpp
  Transforms/FilterPacking.cpp
  Transforms/Finish.cpp
  Transforms/Guards.cpp
  Transforms/HostValues.cpp
  Transforms/ImplicitGemm.cpp
  Transforms/LayOutConvolutions.cpp
  Transforms/Legality.cpp
  Transforms/Matrices.cpp
  Transforms/Packing.cpp
  Transforms/Problem.cpp
  Transforms/Ranges.cpp
  Transforms/ResolvePrecision.cpp
  Transforms/Schedule.cpp
  Transforms/Search.cpp
  Transforms/SelectInstruction.cpp
  Transforms/SelectLayouts.cpp
  Transforms/SelectTiles.cpp
  Transforms/SelectVariants.cpp
  Transforms/SetTarget.cpp
  Transforms/UnifiedWarpsModel.cpp
  Transforms/WarpRolesModel.cpp

  LINK TensorCoreDialect TensorCoreSupport TensorCoreTileDialect
)
