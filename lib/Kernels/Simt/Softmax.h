//===- Softmax.h - A maximum and a sum of exponentials in one pass --------===//
//
// A thread sums exp(x - m) with the maximum m that it has seen so far, and
// rescales that sum whenever m grows. A long row is thus read once less.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_SOFTMAX_H
#define TENSORCORE_KERNELS_SIMT_SOFTMAX_H

#include "Kernels/Simt/Evaluator.h"

namespace mlir::tensorcore::simt {

class RunningSoftmax {
public:
  /// Matches two passes that only take a maximum, and then only sum the
  /// exponentials of the same terms less that maximum.
  static std::optional<RunningSoftmax> match(ArrayRef<Work> passes);

  /// Lets the exponential skip its corrections, if only the sum reads it. A
  /// term's error then grows with its distance from the maximum, but far more
  /// slowly than the term shrinks. So the sum stays within a few ulps.
  void relax() const;

  /// The maximum so far, as the terms subtract it. While all terms are -inf it
  /// must be finite, as the row's maximum may turn out to be.
  static Value getPivot(ImplicitLocOpBuilder &b, Value maximum);

  /// Makes a sum about the pivot `from` one about `to`.
  Value rescale(ImplicitLocOpBuilder &b, Value sum, Value from, Value to) const;

private:
  explicit RunningSoftmax(Operation *exponential) : exponential(exponential) {}

  Operation *exponential;
};

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_SOFTMAX_H
