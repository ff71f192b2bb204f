//===- Evaluate.h - Formulas of constants ---------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EVALUATE_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EVALUATE_H

#include "Dialect/TensorCore/Transforms/Formula/Emit.h"

namespace mlir::tensorcore::fusion {

// Each function returns null if the result is no constant, if a kernel would
// fail to compute it, or if it takes more than `budget` scalar ops. It deducts
// the ops that it evaluates.

/// The elements of a constant, a fill, or a view of one.
DenseElementsAttr evaluate(Extents &extents, Value array, int64_t &budget);

/// The first result of an op.
DenseElementsAttr evaluate(OpFormula &formula, int64_t &budget);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EVALUATE_H
