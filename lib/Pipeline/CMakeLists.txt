tensorcore_library(TensorCorePipeline
  Options.cpp
  Pipeline.cpp
  Registration.cpp

  LINK TensorCoreHostToLLVM TensorCoreTileToNVVM TensorCoreTileTransforms
       TensorCoreToLinalg TensorCoreToTile TensorCoreTransforms
)
