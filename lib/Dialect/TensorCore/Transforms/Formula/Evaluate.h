//===- Evaluate.h - Formulas of constants ---------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EVALUATE_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EVALUATE_H

#include "Dialect/TensorCore/Transforms/Formula/Emit.h"

namespace mlir::tensorcore::fusion {

// The next two functions return null if the result is no constant, if a kernel
// would fail to compute it, or if it takes more than `budget` scalar ops. They
// deduct the ops that they evaluate.

/// The elements of a constant, a fill, or a view of one.
DenseElementsAttr evaluate(Extents &extents, Value array, int64_t &budget);

/// The first result of an op.
DenseElementsAttr evaluate(OpFormula &formula, int64_t &budget);

/// The result of an op that converts, scales or shifts constant floats, and
/// whose result is no larger than they are. It has no budget, as the work is
/// linear in the size of the constants.
DenseElementsAttr evaluateWeights(OpFormula &formula);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EVALUATE_H
