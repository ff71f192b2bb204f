//===- Softmax.h - Finding a softmax among linalg ops ---------------------===//

#ifndef TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H
#define TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H

#include "tensorcore/Dialect/TensorCore/Transforms/Structured.h"

namespace mlir::tensorcore::fusion {

/// Follows elements back through ops that keep rows, which run along the last
/// dimension, whole and in their order.
class RowTracer {
public:
  /// What a tensor or a scalar in a body is, through reshapes, copies and
  /// conversions of floats: the result of an op in a body, a tensor that no
  /// elementwise op made, or a scalar from outside. With `perRow`, `value` must
  /// be the same along a row, and the tensor has one element for each.
  Value resolve(Value value, bool perRow = false);

  /// The scores of which `weights` is the softmax, resolved. Otherwise null.
  Value matchSoftmax(Value weights);

  /// The ops on tensors that were passed.
  SetVector<Operation *> passed;
  /// The types that the last value to be resolved was rounded to, in order.
  SmallVector<Type> roundings;

private:
  template <typename... Combiners>
  Value matchReduction(Value scalar, double identity);
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H
