//===- Bufferize.h - The steps from tensors to checked memrefs ------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_BUFFERIZE_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_BUFFERIZE_H

#include "Builder/Int.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"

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

/// Requires that the arrays that `op` writes share no element with its other
/// arrays, unless it works in place, element by element. The runtime compares
/// arguments, and bufferization keeps tensors apart, so only views of the same
/// memref need this check.
LogicalResult checkOverlap(Operation *op);

// The next two functions take strided views, and emit an i1.

/// Whether no element of `view` is before the first of `whole` or after its
/// last.
Int liesWithin(ImplicitLocOpBuilder &b, Value view, Value whole);

/// Whether `view` does not overlap itself: each stride exceeds the distance
/// that the shorter strides reach together.
Int hasDistinctElements(ImplicitLocOpBuilder &b, Value view);

/// Runs `one-shot-bufferize`, with row-major buffers at functions' boundaries.
/// The result is in normal form.
LogicalResult bufferizeOneShot(ModuleOp module);

/// Copies what a loop would pass on of an earlier iteration's temporary, so
/// that each temporary can be freed in the iteration after its own.
void separateIterations(func::FuncOp function);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_BUFFERIZE_H
