//===- ScalarOps.h - What arith and math ops compute ----------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_SCALAROPS_H
#define TENSORCORE_CHECK_SOURCE_SCALAROPS_H

#include "Check/Source/Array.h"
#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::source {

using ScalarFunction = std::function<Estimate(ArrayRef<Estimate>)>;

/// Gives `result`, or an element of it, from those of its op's operands. Null
/// if the op is no such function. With `mayReorder` the op is a step of a
/// reduction, whose roundings a kernel may make elsewhere.
ScalarFunction getScalarFunction(OpResult result, bool mayReorder = false);

/// Takes a condition and two values of `type`.
ScalarFunction getChoice(Type type);

/// For a `dim`, an `extract` or a `load` of `array`. It takes the other
/// operands.
ScalarFunction getLookUp(Operation *op, const Array &array);

/// Of an integer or a float.
Estimate getConstant(Attribute value);

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_SCALAROPS_H
