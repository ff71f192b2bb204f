//===- Math.h - The math dialect, without a library -----------------------===//

#ifndef TENSORCORE_SUPPORT_MATH_H
#define TENSORCORE_SUPPORT_MATH_H

#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// Whether `op` has the `afn` flag.
bool mayApproximate(Operation *op);

/// Whether a kernel's result of `op` may differ from the rounded exact one.
bool isInexact(Operation *op);

/// By how much it may, before it is rounded to a type narrower than f32.
double getRelativeError(Operation *op);

/// The x of an approximate `tanh(x) + 1` in f32, as a GELU has. Otherwise null.
Value matchTanhPlusOne(Operation *op);

/// Emits that sum, in half the instructions of its two ops.
Value emitTanhPlusOne(ImplicitLocOpBuilder &b, Value x);

/// Emits the results of the `math` op `op` for `operands`, whose floats are f32
/// or f64. All that remains of the dialect is ops that a GPU has instructions
/// for.
SmallVector<Value> emitMath(ImplicitLocOpBuilder &b, Operation *op,
                            ArrayRef<Value> operands);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_MATH_H
