//===- Math.h - The math dialect, without a library -----------------------===//

#ifndef TENSORCORE_BUILDER_MATH_H
#define TENSORCORE_BUILDER_MATH_H

#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// Whether `op` has the `afn` flag.
bool mayApproximate(Operation *op);

/// Whether a kernel's result of `op` may differ from the rounded exact one.
bool isInexact(Operation *op);

/// A bound on the relative error of a kernel's result of `op`, before any
/// rounding to a type narrower than f32.
double getRelativeError(Operation *op);

/// What may come on top of that error. It is zero, except for a `tanh` that is
/// only read as `1 + t`, `1 - t` or `1 - t * t`, as in a GELU's gradient. Near
/// zero, those round away what a relative bound would keep.
double getAbsoluteError(Operation *op);

/// If `op` adds 1 to a `tanh` or an `erf` in f32, as a GELU does, returns that
/// function's op. Otherwise returns null.
Operation *matchPlusOne(Operation *op);

/// Like `matchPlusOne`, but matches only a function that is approximate.
Operation *matchApproximatePlusOne(Operation *op);

/// Emits `function(x) + 1` in a form that has no cancellation, so that the
/// sum's relative error is bounded too.
Value emitPlusOne(ImplicitLocOpBuilder &b, Operation *function, Value x);

/// Whether `op` is an f32 division that has `arcp` but not `afn`.
bool isReciprocalDivision(Operation *op);

/// Emits such a division. It has no branch, unlike a correctly rounded one, and
/// differs from that only where the quotient is very near a tie or subnormal.
Value emitReciprocalDivision(ImplicitLocOpBuilder &b, Value x, Value y);

/// If `op` is an inexact f32 division by `exp(z) + 1`, whose `exp` has `arcp`
/// but not `afn`, returns z. Otherwise returns null.
Value matchLogistic(Operation *op);

/// Emits `x / (exp(z) + 1)` within the error of its three ops, in half of their
/// instructions.
Value emitLogistic(ImplicitLocOpBuilder &b, Value x, Value z);

/// Emits the results of the `math` op `op` for `operands`, whose floats are f32
/// or f64. The emitted code uses only the `math` ops that are GPU instructions.
SmallVector<Value> emitMath(ImplicitLocOpBuilder &b, Operation *op,
                            ArrayRef<Value> operands);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_MATH_H
