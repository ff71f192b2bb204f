//===- Softmax.h - One thread's part of an online softmax -----------------===//
//
// Four threads share each row. They agree on its largest score in every step,
// and add their sums of weights only at the end.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H

#include "Builder/Real.h"
#include "Kernels/Attention/Emit/Tiles.h"

namespace mlir::tensorcore::attention {

/// e to the difference of two scores, as the kernel holds them, times 2 to any
/// `shift`.
Real weigh(const AttentionProblem &problem, Real difference, Value shift = {});

/// What to subtract from a row's scores. It is finite in a row that is hidden.
Real getPivot(Real most);

/// The logarithm of a row's sum of exponentials, from its sum of weights.
Real getLogSum(const Tiles &tiles, Real most, Real sum);

class Softmax {
public:
  /// Allocates the staging buffers.
  static Value allocateStaging(const Tiles &tiles);

  Softmax(const Tiles &tiles, const Task &task);

  /// For each of the thread's rows the largest score so far, and then for each
  /// the thread's part of the sum of weights.
  SmallVector<Value> getFirstState() const;

  struct Step {
    /// As the scores lie in registers.
    SmallVector<Value> weights;
    /// What each row's earlier sums shrink by.
    SmallVector<Value> factors;
    SmallVector<Value> state;
  };
  /// Takes in the products of the queries with one step's keys.
  Step advance(Value products, Int step, ValueRange state) const;

  /// The weights as the left factors of their product with the values.
  SmallVector<Value> slice(const Step &step) const;

  Value rescale(Value sums, ValueRange factors) const;

  /// Normalises the sums, and writes the tile's results.
  void finish(Value sums, ValueRange state, Value staging) const;

private:
  SmallVector<Value> getElements(Value fragment) const;
  /// Which of the thread's rows a register of `layout` is in.
  static size_t findRow(const Layout &layout, size_t index);
  /// The same value of the four threads that share a row, combined.
  Real combine(Real value, function_ref<Real(Real, Real)> how) const;
  void edit(MutableArrayRef<Value> scores, Int firstKey) const;
  SmallVector<Value> mask(ArrayRef<Value> scores, Int firstKey) const;
  SmallVector<Value> gather(const Step &step, size_t row,
                            int64_t firstKey) const;

  const Tiles &tiles;
  /// The exponent of the power of two that scales every weight, if any does.
  Value shift;
  const Task &task;
  ImplicitLocOpBuilder &b;
  const AttentionProblem &problem;
  Layout layout;
  /// Of the thread's first score, within the tile.
  BasicCoord<Int> origin;
  /// Within the head, or the group of packed heads.
  SmallVector<Int> rows;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_SOFTMAX_H
