tensorcore_library(USES Builder)
