file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/IR
                    ${CMAKE_CURRENT_BINARY_DIR}/Transforms)
tensorcore_tablegen(IR/TileOps.td
      IR/TileOps.h.inc -gen-op-decls
  AND IR/TileOps.cpp.inc -gen-op-defs)
tensorcore_tablegen(IR/TileTypes.td
      IR/TileDialect.h.inc -gen-dialect-decls -dialect=tc_tile
  AND IR/TileDialect.cpp.inc -gen-dialect-defs -dialect=tc_tile
  AND IR/TileTypes.h.inc -gen-typedef-decls -typedefs-dialect=tc_tile
  AND IR/TileTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=tc_tile
  AND IR/TileAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=tc_tile
  AND IR/TileAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=tc_tile)
tensorcore_tablegen(Transforms/Passes.td
      Transforms/Passes.h.inc -gen-pass-decls -name Tile
  AND Transforms/Passes.md -gen-pass-doc)
