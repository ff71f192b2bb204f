tensorcore_tablegen(HostOps.td
      HostDialect.h.inc -gen-dialect-decls
  AND HostDialect.cpp.inc -gen-dialect-defs
  AND HostOps.h.inc -gen-op-decls
  AND HostOps.cpp.inc -gen-op-defs)
tensorcore_library(USES Analysis)
