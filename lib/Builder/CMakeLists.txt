tensorcore_library(USES ABI Hardware)
