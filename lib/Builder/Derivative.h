//===- Derivative.h - Derivatives of scalar code --------------------------===//

#ifndef TENSORCORE_BUILDER_DERIVATIVE_H
#define TENSORCORE_BUILDER_DERIVATIVE_H

#include "Builder/Real.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tensorcore {

/// Differentiates a block of scalar ops with respect to one of its arguments,
/// in forward mode, while a copy of the block is emitted. Derivatives are f32s,
/// and a rounding counts as exact.
class Derivative {
public:
  Derivative(ImplicitLocOpBuilder &b, BlockArgument variable);

  /// The first op that depends on `variable` and has no rule, or null.
  static Operation *findObstacle(BlockArgument variable);

  /// Emits the derivative of `op`, which `values` maps to its copy.
  void follow(Operation &op, const IRMapping &values);

  /// The derivative of a value of the block, or null if it is known to be 1.
  Value getUnlessOne(Value value) const;

private:
  ImplicitLocOpBuilder &b;
  Real one;
  /// A value that is missing here does not depend on the variable.
  DenseMap<Value, Value> slopes;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_DERIVATIVE_H
