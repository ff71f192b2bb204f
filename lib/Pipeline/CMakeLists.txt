tensorcore_library(TensorCorePipeline
  Options.cpp
  Pipeline.cpp
  Registration.cpp
  Stages.cpp

  LINK TensorCoreFromLinalg TensorCoreHost TensorCoreLinalgToTile
       TensorCoreNVVMToPTX TensorCoreTileToNVVM TensorCoreTileTransforms
       TensorCoreToLinalg TensorCoreToTile TensorCoreTransforms
)
