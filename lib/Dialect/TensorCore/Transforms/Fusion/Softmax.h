//===- Softmax.h - Finding a softmax among linalg ops ---------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H

#include "Builder/Linalg.h"

namespace mlir::tensorcore::fusion {

/// Whether `op` leaves dimension `rank - fromEnd` whole. Only a reshape can
/// fail to, by splitting it, joining it to another, or not having it.
bool keepsDim(Operation *op, int64_t fromEnd);

/// Follows elements back through ops that keep rows, which run along the last
/// dimension, whole and in their order.
class RowTracer {
public:
  /// Traces a tensor, or a scalar in a linalg body, back through reshapes,
  /// copies and float conversions. The source is the result of an op in a body,
  /// a tensor that no elementwise op made, or a captured scalar. With `perRow`,
  /// `value` must be constant along each row, and the source has one element
  /// for each row. If `roundings` is given, it receives the types that the
  /// value was rounded to, in program order.
  Value resolve(Value value, bool perRow = false,
                SmallVector<Type> *roundings = nullptr);

  /// If `probabilities` is a softmax, returns its scores, with their roundings
  /// not yet resolved. Otherwise returns null.
  Value matchSoftmax(Value probabilities);

  /// The ops on tensors that tracing went through.
  SetVector<Operation *> passed;

private:
  template <typename... Combiners>
  Value matchReduction(Value scalar, double identity,
                       SmallVector<Type> *roundings = nullptr);
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SOFTMAX_H
