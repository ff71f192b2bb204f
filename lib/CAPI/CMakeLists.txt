tensorcore_library(USES Simulator Tuner)
