//===- Guards.h - Checks of what a program assumes ------------------------===//

#ifndef TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_GUARDS_H
#define TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_GUARDS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore {

/// A view whose dynamic sizes do not fit its source is undefined in MLIR, and
/// here it would send a kernel out of bounds. This makes each such case, and
/// each `cf.assert` of the host, a `tc_tile.require`.
void insertGuards(func::FuncOp function);

/// The same for each op whose result may overlap an operand. This comes before
/// bufferization, whose own views need no check.
LogicalResult insertOverlapGuards(func::FuncOp function);

/// Erases those that folding has shown to hold.
void eraseSettledGuards(func::FuncOp function);

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_GUARDS_H
