tensorcore_library(USES Engine)
