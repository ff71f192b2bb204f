tensorcore_passes(Host)
tensorcore_library(USES Dialect/Host/IR)
