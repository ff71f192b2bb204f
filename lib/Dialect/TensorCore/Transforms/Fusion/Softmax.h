//===- Softmax.h - Finding a softmax among linalg ops ---------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H

#include "Builder/Linalg.h"

namespace mlir::tensorcore::fusion {

/// Follows elements back through ops that keep rows, which run along the last
/// dimension, whole and in their order.
class RowTracer {
public:
  /// What a tensor or a scalar in a body is, through reshapes, copies and
  /// conversions of floats: the result of an op in a body, a tensor that no
  /// elementwise op made, or a scalar from outside. With `perRow`, `value` must
  /// be the same along a row, and the tensor has one element for each. Any
  /// `roundings` gets the types that it was rounded to on its way, in order.
  Value resolve(Value value, bool perRow = false,
                SmallVector<Type> *roundings = nullptr);

  /// The scores of which `weights` is the softmax, with their roundings still
  /// to be resolved. Otherwise null.
  Value matchSoftmax(Value weights);

  /// The ops on tensors that were passed.
  SetVector<Operation *> passed;

private:
  template <typename... Combiners>
  Value matchReduction(Value scalar, double identity,
                       SmallVector<Type> *roundings = nullptr);
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H
