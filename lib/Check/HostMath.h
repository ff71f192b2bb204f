//===- HostMath.h - The math dialect, by the C library --------------------===//

#ifndef TENSORCORE_CHECK_HOSTMATH_H
#define TENSORCORE_CHECK_HOSTMATH_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore {

/// The number of the function that gives a result of a `math` op on floats.
int32_t findHostMath(OpResult result);

/// Operands that the function lacks may be anything. A truth is 1 or 0.
double evaluateHostMath(int32_t function, double x, double y, double z);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_HOSTMATH_H
