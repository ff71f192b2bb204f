tensorcore_tablegen(SimtOps.td
      SimtDialect.h.inc -gen-dialect-decls
  AND SimtDialect.cpp.inc -gen-dialect-defs
  AND SimtOps.h.inc -gen-op-decls
  AND SimtOps.cpp.inc -gen-op-defs)
tensorcore_library(USES Analysis)
