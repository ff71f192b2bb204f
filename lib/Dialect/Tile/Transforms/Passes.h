//===- Passes.h - Passes inside kernels -----------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_H
#define TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tensorcore::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Dialect/Tile/Transforms/Passes.h.inc"

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_H
