//===- Math.h - The math dialect, without a library -----------------------===//

#ifndef TENSORCORE_BUILDER_MATH_H
#define TENSORCORE_BUILDER_MATH_H

#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// Whether `op` has the `afn` flag.
bool mayApproximate(Operation *op);

/// Whether a kernel's result of `op` may differ from the rounded exact one.
bool isInexact(Operation *op);

/// By how much it may, before it is rounded to a type narrower than f32.
double getRelativeError(Operation *op);

/// The `tanh` or the `erf` to which `op` adds 1 in f32, as in a GELU. Otherwise
/// null.
Operation *matchPlusOne(Operation *op);

/// The same, if that function is approximate.
Operation *matchApproximatePlusOne(Operation *op);

/// Emits that sum for `x` in a form that does not cancel, so that its error too
/// is relative.
Value emitPlusOne(ImplicitLocOpBuilder &b, Operation *function, Value x);

/// Emits the results of the `math` op `op` for `operands`, whose floats are f32
/// or f64. All that remains of the dialect is ops that a GPU has instructions
/// for.
SmallVector<Value> emitMath(ImplicitLocOpBuilder &b, Operation *op,
                            ArrayRef<Value> operands);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_MATH_H
