//===- Softmax.h - Finding a softmax in a formula -------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_SOFTMAX_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_SOFTMAX_H

#include "Dialect/TensorCore/Transforms/Formula/Formula.h"

namespace mlir::tensorcore::fusion {

/// The value that `node` converts between floats of 16 bits or more, or `node`
/// itself.
const Node *skipConversions(const Node *node);

/// If `node` sums a term along `along`, from zero, returns that term.
const Node *matchSum(Formula &formula, const Node *node,
                     const Coordinate &along);

struct Softmax {
  /// Matches a softmax along `key`. With no scores and no obstacle, there is
  /// nothing like a softmax.
  static Softmax match(Formula &formula, const Node *probability,
                       const Coordinate &key);

  const Node *score = nullptr;
  /// One more score of the row, whose probability is dropped, or null.
  const Node *sink = nullptr;
  /// Whether a row whose scores are all minus infinity gives zeros, not NaN.
  bool isGuarded = false;
  /// Why a softmax is not one that an attention computes.
  StringRef obstacle = {};
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_SOFTMAX_H
