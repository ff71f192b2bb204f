file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/IR
                    ${CMAKE_CURRENT_BINARY_DIR}/Transforms)
tensorcore_tablegen(IR/TensorCoreOps.td
      IR/TensorCoreOps.h.inc -gen-op-decls
  AND IR/TensorCoreOps.cpp.inc -gen-op-defs
  AND IR/TensorCoreOps.md -gen-dialect-doc -dialect=tensorcore)
tensorcore_tablegen(IR/TensorCoreInterfaces.td
      IR/TensorCoreInterfaces.h.inc -gen-op-interface-decls
  AND IR/TensorCoreInterfaces.cpp.inc -gen-op-interface-defs)
tensorcore_tablegen(IR/TensorCoreAttrs.td
      IR/TensorCoreDialect.h.inc -gen-dialect-decls
  AND IR/TensorCoreDialect.cpp.inc -gen-dialect-defs
  AND IR/TensorCoreEnums.h.inc -gen-enum-decls
  AND IR/TensorCoreEnums.cpp.inc -gen-enum-defs
  AND IR/TensorCoreAttrs.h.inc -gen-attrdef-decls
  AND IR/TensorCoreAttrs.cpp.inc -gen-attrdef-defs)
tensorcore_tablegen(Transforms/Passes.td
      Transforms/Passes.h.inc -gen-pass-decls -name TensorCore
  AND Transforms/Passes.md -gen-pass-doc)
