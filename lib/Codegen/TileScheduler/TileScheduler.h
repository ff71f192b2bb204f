//===- TileScheduler.h - Which block computes which tile ------------------===//
//
//   TileScheduler
//     RasterScheduler      a batch of matrices, in bands that share L2
//       GroupedScheduler   groups of rows, whose sizes only the device knows
//       SplitKScheduler    split-K and stream-K, whose partials a reducer adds
//     RowScheduler         rows of tiles that each have their own range of K,
//       TriangularGrid     in an order that the sizes decide
//       BalancedGrid       in an order that a kernel plans from the lengths
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_TILESCHEDULER_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_TILESCHEDULER_H

#include "Builder/Int.h"
#include "Schedule/Schedule.h"

namespace mlir::tensorcore {

/// Where one block's tile lies. In a cluster that hangs over the edge, it may
/// lie wholly past `end`.
struct TileCoord {
  /// The indices in the batch, or the group.
  SmallVector<Int> batch;
  BasicCoord<Int> origin, end;
};

/// What a block does in one iteration: a tile, over some or all of its K.
struct WorkTile : TileCoord {
  Int firstKTile, kTiles;
  /// The pipeline position of the first k-tile.
  Int position;
  /// Whether the work covers only a part of K, and then where its partials go.
  Int isPartial = position.like(0).cast(1), slot = position.like(0);
  /// Whether the tile lies after the last group, or has no K, so that its
  /// accumulators count as 0.
  Int isPadding = position.like(0).cast(1);
};

/// Yields the work tiles of one block. Each role runs the same scheduler, and
/// so they agree without talking. All values are i32.
class TileScheduler {
public:
  /// What one iteration hands to the next.
  using State = SmallVector<Value>;
  using Body =
      function_ref<void(Int iteration, const WorkTile &, ValueRange state)>;

  virtual ~TileScheduler() = default;

  virtual State getInitialState() const { return {}; }

  /// An i1: whether the block has this iteration.
  virtual Int hasWork(Int iteration) const = 0;

  /// Iterations that share a state must be asked for in rising order.
  virtual WorkTile getWork(Int iteration, State &state) const = 0;

  /// Emits a loop over the iterations `first`, `first + stride` and so on.
  virtual void forEach(Int first, int64_t stride, Body body) const = 0;

protected:
  TileScheduler(ImplicitLocOpBuilder &b, const Schedule &schedule);

  ImplicitLocOpBuilder &b;
  const Schedule &schedule;
  /// The block's number in its cluster, the cluster's number, and their count.
  Int rank, cluster, clusters;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_TILESCHEDULER_H
