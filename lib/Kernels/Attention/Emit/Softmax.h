//===- Softmax.h - One thread's part of an online softmax -----------------===//
//
// Four threads share each row. They agree on its maximum in every k-tile, and
// add their sums of P only at the end.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H

#include "Kernels/Attention/Emit/Launch.h"

namespace mlir::tensorcore::attention {

/// e to the difference of two scores, as the kernel holds them, times 2 to any
/// `shift`.
Real exponentiate(const Problem &problem, Real difference, Value shift = {});

/// What to subtract from a row's scores. It is finite in a row that is masked.
Real getPivot(Real rowMax);

/// The logarithm of a row's sum of exponentials, from its sum of P.
Real getLogSum(const Launch &launch, Real rowMax, Real rowSum);

class Softmax {
public:
  Softmax(const Launch &launch, const QueryTile &tile);

  /// The state is the maximum so far of each of the thread's rows, and then the
  /// thread's part of each row's sum of P.
  SmallVector<Value> getInitialState() const;

  struct Update {
    Fragment p;
    /// The factor by which each row's earlier output shrinks.
    SmallVector<Value> scales;
    SmallVector<Value> state;
  };

  /// Takes in the accumulator of QK^T for one k-tile.
  Update advance(Value accumulator, Int kTile, ValueRange state) const;

  /// P as the k-blocks of the A operand of PV.
  SmallVector<Value> toOperand(const Update &update) const;

  Value rescale(Value output, ValueRange scales) const;

  /// Normalizes the accumulator of PV, and writes the tile's results.
  void finish(Value output, ValueRange state, const Epilogue &epilogue) const;

private:
  /// `at` holds the batch, the head, the query and the key.
  Value loadScoreInput(ElementInput input, ArrayRef<Int> at) const;
  Fragment edit(const Fragment &scores, Int firstKey) const;
  Fragment mask(const Fragment &scores, Int firstKey) const;

  /// Recomputes the NaNs in one of the thread's rows of the normalized
  /// `output`.
  void repair(Fragment &output, size_t row, Real pivot, Real rowSum) const;
  Real computeScore(Int row, Int key) const;

  const Launch &launch;
  /// The exponent of the power of two that scales all of P, if one does.
  Value shift;
  const QueryTile &tile;
  ImplicitLocOpBuilder &b;
  const Problem &problem;
  /// The place of the thread's first score, within the tile.
  BasicCoord<Int> origin;
  /// The thread's rows, within the head or the group of packed heads.
  SmallVector<Int> rows;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H
