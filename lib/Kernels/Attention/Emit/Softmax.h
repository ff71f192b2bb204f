//===- Softmax.h - One thread's part of an online softmax -----------------===//
//
// Four threads share each row. Its scores are taken relative to a pivot, which
// is its maximum as of some k-tile. The pivot moves only when a score passes it
// by a margin, so most k-tiles do not rescale the output. The threads add their
// sums of P only at the end.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H

#include "Kernels/Attention/Emit/Exponentials.h"
#include "Kernels/Attention/Emit/Scores.h"

namespace mlir::tensorcore::attention {

class Softmax {
public:
  explicit Softmax(const ScoreReader &reader);

  /// The state is the pivot of each of the thread's rows, and then the thread's
  /// part of each row's sum of P.
  SmallVector<Value> getInitialState() const;

  struct Update {
    /// P as the k-blocks of the A operand of PV.
    SmallVector<Value> p;
    /// The earlier output, relative to the new pivots.
    Value output;
    SmallVector<Value> state;
  };

  /// Takes in the scores of one k-tile. `getOutput` gives the accumulator of
  /// PV, as late as it can. It is null if the state is the initial one.
  /// `midway` runs just before that, after the config's early exponentials.
  Update advance(const Scores &scores, ValueRange state,
                 function_ref<Value()> getOutput,
                 function_ref<void()> midway = {}) const;

  /// A row's pivot, its sum of P, and that sum as if the pivot's P were 1.
  struct Total {
    Real pivot, sum, relativeSum;
  };
  Total getTotal(ValueRange state, size_t row) const;

  /// The P of a score in a row of `pivot`, at most as large as the mainloop's.
  Real weigh(Real score, Real pivot) const;

private:
  class Step;

  const ScoreReader &reader;
  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const Problem &problem;
  size_t rows;
  Int firstColumn;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H
