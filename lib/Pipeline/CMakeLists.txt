tensorcore_library(TensorCorePipeline
  Options.cpp
  Pipeline.cpp
  Registration.cpp

  LINK TensorCoreFromLinalg TensorCoreHostToLLVM TensorCoreLinalgToTile
       TensorCoreTileToNVVM TensorCoreTileTransforms TensorCoreToLinalg
       TensorCoreToTile TensorCoreTransforms
)
