tensorcore_tablegen(TileOps.td
      TileOps.h.inc -gen-op-decls
  AND TileOps.cpp.inc -gen-op-defs)
tensorcore_tablegen(TileTypes.td
      TileDialect.h.inc -gen-dialect-decls -dialect=tc_tile
  AND TileDialect.cpp.inc -gen-dialect-defs -dialect=tc_tile
  AND TileTypes.h.inc -gen-typedef-decls -typedefs-dialect=tc_tile
  AND TileTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=tc_tile
  AND TileAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=tc_tile
  AND TileAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=tc_tile)
tensorcore_library(USES Builder)
