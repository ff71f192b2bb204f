tensorcore_library(USES Conversion/NVVMToPTX Runtime Schedule)
