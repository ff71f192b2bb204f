//===- Scores.h - From the accumulator of QK^T to scores ------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_SCORES_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_SCORES_H

#include "Kernels/Attention/Emit/Launch.h"
#include "Kernels/Attention/Emit/Pairs.h"

namespace mlir::tensorcore::attention {

/// One thread's scores of a k-tile, which still lack a positive `factor`.
struct Scores {
  Fragment values;
  Real factor;
  /// The thread's first key.
  Int firstKey;
};

/// Applies the scale, the bias, the `scores` region and the masks.
class ScoreReader {
public:
  ScoreReader(const Launch &launch, const QueryTile &tile);

  /// The buffers of the staged inputs, which `acquire` gives once they are
  /// full.
  struct Stage {
    function_ref<SmallVector<Value>()> acquire;
    function_ref<void()> release;
  };

  Scores read(Value accumulator, const KTile &kTile, Stage stage) const;

  /// Computes one score from global memory, before the causal mask.
  Real recompute(Int row, Int key) const;

  const Launch &launch;
  const QueryTile &tile;
  /// The place of the thread's first score, within the tile.
  BasicCoord<Int> origin;
  /// The thread's rows, within their sequence.
  SmallVector<Int> rows;
  std::optional<Dropout> dropout;

private:
  class Editor;

  void hideKeys(Fragment &scores, Int firstKey) const;

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const Geometry &geometry;
  Value keyScale;
};

/// Loads the factor of a sequence and a K/V head, or gives null without
/// `scales`.
Value loadScale(ImplicitLocOpBuilder &b, Value scales, Int batch, Int keyHead);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_SCORES_H
