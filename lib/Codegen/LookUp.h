//===- LookUp.h - Where a tile's elements lie in an array -----------------===//

#ifndef TENSORCORE_CODEGEN_LOOKUP_H
#define TENSORCORE_CODEGEN_LOOKUP_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"

namespace mlir::tensorcore {

/// Fills the `look_up` region of a load, a copy or a store. `locate` turns a
/// row and a column into the array's indices.
inline void
emitLookUp(ImplicitLocOpBuilder &b, Region &region,
           function_ref<SmallVector<Value>(BasicCoord<Int>)> locate) {
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&region, {}, {b.getI32Type(), b.getI32Type()},
                              {b.getLoc(), b.getLoc()});
  tile::YieldOp::create(
      b, locate({{b, body->getArgument(0)}, {b, body->getArgument(1)}}));
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_LOOKUP_H
