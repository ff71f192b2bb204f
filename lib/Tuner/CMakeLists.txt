tensorcore_library(TensorCoreTuner
  Energy.cpp
  Isolation.cpp
  Trials.cpp
  Tuner.cpp

  LINK TensorCoreCheck
)
