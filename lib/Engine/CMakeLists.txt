tensorcore_library(USES Arrays Pipeline)
