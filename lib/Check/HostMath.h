//===- HostMath.h - The math dialect, by the C library --------------------===//

#ifndef TENSORCORE_CHECK_HOSTMATH_H
#define TENSORCORE_CHECK_HOSTMATH_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore {

/// Returns the index of the host function that computes `result`, which comes
/// from a `math` op on floats.
int32_t findHostMath(OpResult result);

/// Evaluates a host function, which ignores any operands that it does not take.
/// A predicate returns 1 or 0.
double evaluateHostMath(int32_t function, double x, double y, double z);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_HOSTMATH_H
