tensorcore_library(TensorCoreDialect
  IR/Attributes.cpp
  IR/Bufferization.cpp
  IR/Convolution.cpp
  IR/Dialect.cpp
  IR/Ops.cpp
  IR/SparseOps.cpp
  IR/Verifier.cpp

  LINK TensorCoreSupport
)

tensorcore_library(TensorCoreTransforms
  Transforms/Arithmetic.cpp
  Transforms/Bufferize.cpp
  Transforms/Calibration.cpp
  Transforms/Checks.cpp
  Transforms/CompressConstants.cpp
  Transforms/Constants.cpp
  Transforms/CostModel.cpp
  Transforms/Expand.cpp
  Transforms/ExpandOps.cpp
  Transforms/Explain.cpp
  Transforms/FilterPacking.cpp
  Transforms/Finish.cpp
  Transforms/Guards.cpp
  Transforms/HostValues.cpp
  Transforms/ImplicitGemm.cpp
  Transforms/LayOutConvolutions.cpp
  Transforms/Legality.cpp
  Transforms/Matrices.cpp
  Transforms/MixPrecision.cpp
  Transforms/Packing.cpp
  Transforms/Problem.cpp
  Transforms/QuantizeFP8.cpp
  Transforms/Ranges.cpp
  Transforms/ResolvePrecision.cpp
  Transforms/Schedule.cpp
  Transforms/Search.cpp
  Transforms/SelectInstruction.cpp
  Transforms/SelectLayouts.cpp
  Transforms/SelectTiles.cpp
  Transforms/SelectVariants.cpp
  Transforms/SetTarget.cpp
  Transforms/SparseConstants.cpp
  Transforms/Structured.cpp
  Transforms/UnifiedWarpsModel.cpp
  Transforms/WarpRolesModel.cpp

  LINK TensorCoreDialect TensorCoreSupport TensorCoreTileDialect
)
