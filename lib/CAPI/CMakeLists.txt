tensorcore_library(TensorCoreCAPI
  TensorCore.cpp

  LINK TensorCoreEngine TensorCoreTuner
)
