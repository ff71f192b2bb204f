tensorcore_library(NAME TensorCoreDriver USES Engine)
