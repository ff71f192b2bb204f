tensorcore_library(USES Bench Check)
