//===- ScalarOps.h - What arith and math ops compute ----------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_SCALAROPS_H
#define TENSORCORE_CHECK_SOURCE_SCALAROPS_H

#include "Check/Source/Array.h"
#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::source {

/// The relative errors that every inexact op is allowed, in f64 and in narrower
/// types.
inline constexpr double kF64MathError = 0x1p-49, kMathError = 0x1p-16;

using ScalarFunction = std::function<Estimate(ArrayRef<Estimate>)>;

/// Returns the function that computes `result`, or one element of it, from the
/// op's operands, or null if the op is not elementwise. `mayReorder` means that
/// the op is part of a reduction, which a kernel may round in another order.
ScalarFunction getScalarFunction(OpResult result, bool mayReorder = false);

/// Returns the function that takes a condition and selects between two values
/// of `type`.
ScalarFunction getSelect(Type type);

/// Returns the function of a `dim`, an `extract` or a `load` on `array`. The
/// function takes the op's remaining operands.
ScalarFunction getArrayAccess(Operation *op, const Array &array);

/// The exact value of an integer or a float attribute.
Estimate getConstant(Attribute value);

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_SCALAROPS_H
