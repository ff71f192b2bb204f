tensorcore_library(USES Conversion/* Dialect/*/Transforms Kernels/*)
