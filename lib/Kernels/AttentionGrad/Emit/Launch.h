//===- Launch.h - The values of one call ----------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_LAUNCH_H
#define TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_LAUNCH_H

#include "Codegen/Epilogue.h"
#include "Codegen/Kernel.h"
#include "Codegen/TileScheduler/Tickets.h"
#include "Kernels/Attention/Emit/Clipping.h"
#include "Kernels/AttentionGrad/Emit/WorkTiles.h"

namespace mlir::tensorcore::attention_grad {

/// The first of a launch's `words`. A counter for each slot follows them.
enum Word : uint8_t { Tickets, Spoiled, Turns };

/// An array that the main kernel stores dK or dV to.
struct Result {
  StagedArray array;
  Value map;
};

struct Launch {
  /// Emits the host code: the workspace, and the tensor maps of `views`.
  Launch(const Config &config, const Geometry &geometry, const WorkTiles &tiles,
         ArrayRef<Value> views);

  // One thread runs these three for TMA, and otherwise the whole block does.
  // Rows past their sequence's length become zeros.
  void loadKeys(ValueRange buffers, const KeyTile &tile) const;
  void loadQueries(ValueRange buffers, const KeyTile &tile,
                   const Step &step) const;
  void loadInputs(ValueRange buffers, const KeyTile &tile,
                  const Step &step) const;

  Turn getTurn(const Step &step) const {
    return {words, step.slot + int64_t(Turns), step.turn};
  }

  /// The indices in `rows` of a statistic of the query `row` of a slot. The
  /// four that a thread needs of 16 queries are one vector.
  SmallVector<Int> locateStatistic(Int slot, Int row, Statistic which) const;

  /// Computes one score from global memory, before the causal mask.
  Attention::Score recomputeScore(const Sequence &sequence, Int head, Int query,
                                  Int key) const;

  /// Sets the word `Spoiled` if any of `elements` is an Inf or a NaN.
  void flagIfSpoiled(ArrayRef<Value> elements) const;

  ImplicitLocOpBuilder &b;
  mutable AttentionGradOp op;
  const Problem &problem;
  const Config &config;
  const Geometry &geometry;
  const WorkTiles &tiles;
  Resources resources;
  /// K, V, Q and dO, with aligned rows.
  ArrayRef<Value> views;
  /// Each slot has its statistics in `rows`, and its dQ^T in `sums`.
  Value rows, sums, words;
  SmallVector<OperandLoader, 6> loaders;
  /// The views that loaders have in place of `views` and of the score inputs.
  SmallVector<Value> aliases;
  /// dK and dV or, with `split_k`, their partials, one batch after another.
  SmallVector<Result, 2> results;

private:
  void load(Input input, Value buffer, ArrayRef<Int> at, Int count) const;

  std::array<std::optional<attention::ClippedView>, Rows> clipped;
};

/// Launches the kernel that computes the statistics of each query from
/// `output`, which has aligned rows, and that resets the words.
void launchRows(const Launch &launch, Value output);

/// The main kernel, in which a producer loads and consumers issue MMAs.
void emitWarpSpecializedLoop(const Launch &launch);

/// The main kernel, in which every warp both loads and issues MMAs.
void emitMultistageLoop(const Launch &launch);

/// Launches the kernel that turns the sums into dQ.
void launchQueryGrad(const Launch &launch);

/// Launches the kernel that recomputes the gradients' Infs and NaNs.
void launchRepair(const Launch &launch);

} // namespace mlir::tensorcore::attention_grad

#endif // TENSORCORE_KERNELS_ATTENTIONGRAD_EMIT_LAUNCH_H
