//===- WorkTiles.h - What an attention's blocks work on -------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_WORKTILES_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_WORKTILES_H

#include "Kernels/Attention/Config.h"
#include "Kernels/Attention/Emit/Classify.h"

namespace mlir::tensorcore::attention {

/// A work tile: a tile of queries, and the keys that a block takes for it.
/// `origin.row` counts the rows of its sequence.
struct QueryTile : WorkTile {
  /// The head, or the group of packed heads.
  Int getHead() const { return batch[1]; }

  /// A tile that `isPadding` has no keys in these two.
  Sequence sequence;
  QueryRange range;
  Int keyHead;
};

/// Divides the work among the blocks. A tile's keys are walked backward, so the
/// few k-tiles that need a causal mask come first.
class WorkTiles {
public:
  /// Emits the host's arithmetic, and launches the kernels that the order
  /// needs.
  WorkTiles(const Config &config, const Geometry &geometry, Int splits);

  /// Runs `body` on each of the block's work tiles, which passes on values from
  /// `initial` on. Returns the last pipeline position, and then those values.
  using Body = function_ref<SmallVector<Value>(Int iteration, const QueryTile &,
                                               ValueRange)>;
  SmallVector<Value> forEach(ValueRange initial, Body body) const;

  /// An i1: whether the block has a work tile of this number.
  Int hasWork(Int iteration) const;

  /// `isLater` promises that `index` is not 0.
  KTile getKTile(const QueryTile &tile, Int index, bool isLater = false) const;

  /// The visible keys from the work's last k-tile to its first.
  Attention::KeyRange findKeys(const QueryTile &tile) const;

  /// Reports the lengths, offsets and pages of a work tile that are out of
  /// range. The block's first `threads` run this.
  void check(const QueryTile &tile, int64_t threads) const;

  const RowGrid &getGrid() const { return *grid; }

private:
  Int countKTiles(const RowTile &at) const;
  Int crossesEdge(const QueryTile &tile, Int firstKey, bool isLater) const;
  Int chooseSection(Int splits) const;

  const Geometry &geometry;
  const Config &config;
  ImplicitLocOpBuilder &b;
  std::optional<TileLists> lists;
  std::unique_ptr<RowGrid> grid;
  /// Whether a work tile may have no visible key.
  bool mayBeEmpty;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_WORKTILES_H
