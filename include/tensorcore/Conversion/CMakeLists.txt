tensorcore_tablegen(Passes.td
      Passes.h.inc -gen-pass-decls -name Conversion
  AND Passes.md -gen-pass-doc)
