//===- Guards.h - Checks of what a program assumes ------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_GUARDS_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_GUARDS_H

#include "Builder/Int.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::tensorcore {

/// Refuses the call unless `slice` stays inside a dimension of `size`.
void requireSliceFits(ImplicitLocOpBuilder &b, const Range &slice, Int size);

/// Refuses the call unless `parts` multiply to `whole`.
void requireProduct(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> parts,
                    OpFoldResult whole);

/// Emits a `tc_host.require` for each view whose dynamic sizes might not fit
/// its source, and for each `cf.assert` in host code. Such a view is undefined
/// in MLIR, and would send a kernel out of bounds.
void insertGuards(func::FuncOp function);

/// Emits a `tc_host.require` for each op whose result may overlap an operand.
/// This runs before bufferization, whose own views need no check.
LogicalResult insertOverlapGuards(func::FuncOp function);

/// Erases each check whose condition an earlier check already covers.
void eraseRepeatedGuards(func::FuncOp function);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_GUARDS_H
