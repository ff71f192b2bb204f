tensorcore_tablegen(TensorCoreOps.td
      TensorCoreOps.h.inc -gen-op-decls
  AND TensorCoreOps.cpp.inc -gen-op-defs
  AND TensorCoreOps.md -gen-dialect-doc -dialect=tensorcore)
tensorcore_tablegen(EpilogueOps.td
      EpilogueOps.h.inc -gen-op-decls
  AND EpilogueOps.cpp.inc -gen-op-defs
  AND EpilogueOps.md -gen-op-doc)
tensorcore_tablegen(EpilogueEnums.td
      EpilogueEnums.h.inc -gen-enum-decls
  AND EpilogueEnums.cpp.inc -gen-enum-defs)
tensorcore_tablegen(TensorCoreInterfaces.td
      TensorCoreInterfaces.h.inc -gen-op-interface-decls
  AND TensorCoreInterfaces.cpp.inc -gen-op-interface-defs)
tensorcore_tablegen(TensorCoreAttrs.td
      TensorCoreDialect.h.inc -gen-dialect-decls
  AND TensorCoreDialect.cpp.inc -gen-dialect-defs
  AND TensorCoreEnums.h.inc -gen-enum-decls
  AND TensorCoreEnums.cpp.inc -gen-enum-defs
  AND TensorCoreAttrs.h.inc -gen-attrdef-decls
  AND TensorCoreAttrs.cpp.inc -gen-attrdef-defs)
tensorcore_library(USES Builder)
