//===- TileScheduler.h - Which block computes which tile ------------------===//
//
// Tiles are numbered through one matrix of the batch, or one group, after
// another. Within each they go down the columns of one band of rows after
// another, so that those in flight at once share operands in L2. Clusters take
// them in turn.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_H

#include "Codegen/SplitK.h"

namespace mlir::tensorcore {

/// Where one block's tile lies. In a cluster that hangs over the edge, it may
/// lie wholly past `end`.
struct Place {
  /// The indices in the batch, or the group.
  SmallVector<Int> entry;
  BasicCoord<Int> origin, end;
};

/// The result's tiles, in clusters' worth.
class TileOrder {
public:
  /// Emits the host's arithmetic.
  static FailureOr<TileOrder> plan(const Product &product, bool promotes);

  /// The place of tile `number` of a product without groups.
  Place locate(Int number, Int rank) const;

  /// The first row and column of tile `number` of a matrix of `grid` tiles.
  BasicCoord<Int> locate(Int number, Int rank, BasicCoord<Int> grid) const;

  const Product &product;
  /// The tiles of one matrix, and of all. With groups, `tiles` is a bound.
  BasicCoord<Int> grid;
  Int tiles;
  /// Along K, of a whole tile.
  Int steps;
  /// How many to launch, as an i64.
  Int blocks;
  std::optional<KSplit> split;
  /// Whether K is so long that an exact sum may exceed an i32. The accumulator
  /// is then promoted to an f64, which holds every such sum, before it can.
  bool promotes;
};

/// What a block does in one turn: a tile, or a part of one's K.
struct Work : Place {
  Int firstStep, steps;
  /// The ring position of the first step.
  Int position;
  /// Whether it is a part, and then where its sums go.
  Int isPart, slot;
  /// Whether it lies after the last group, so that its sums count as zero.
  Int isPadding;
};

/// One block's turns. It has some of whole tiles, and then a tail: up to two
/// parts, or tiles of padding that take one step each.
class BlockWork {
public:
  /// With groups, this reads global memory.
  explicit BlockWork(const TileOrder &order);

  /// Where the search for a tile's group stands. Empty without groups.
  using Cursor = SmallVector<Value>;
  Cursor getCursor() const;

  /// Turns must be asked for in rising order, if they share a cursor.
  Work get(Int turn, Cursor &cursor) const;

  /// Emits a loop over turns `first`, `first + stride` and so on.
  void forEach(Int first, int64_t stride,
               function_ref<void(Int, const Work &, ValueRange)> body) const;

  Int getCount() const { return wholeTurns + tailTurns; }

  /// The ring position after the last step.
  Int getEnd() const { return wholeTurns * order.steps + tailSteps; }

  /// Reports the first group whose size is impossible. It comes after the work,
  /// so that its code is not in the way of a kernel's start.
  void checkGroups() const;

private:
  Place locateInGroups(Int number, Cursor &cursor) const;
  void countGroups();

  const TileOrder &order;
  ImplicitLocOpBuilder &b;
  Int rank, cluster, clusters;
  Int wholeTurns, tailTurns, tailSteps;
  /// The steps of the tail's first turn, and the start of this cluster's run.
  Int tailStride, runStart;
  /// With groups, an i1: whether some size had to be clamped.
  Value clamped;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_H
