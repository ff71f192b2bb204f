tensorcore_library(USES Runtime Support)
