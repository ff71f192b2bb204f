//===- Rows.h - Rows of tiles with their own ranges of K ------------------===//
//
// A work tile is a row of tiles, which it reduces along the columns: its
// k-tiles are the row's tiles. The rows belong to a batch of `heads` matrices
// each. A row that several clusters share leaves partials in numbered slots.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_ROWS_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_ROWS_H

#include "Codegen/TileScheduler/TileScheduler.h"

namespace mlir::tensorcore {

/// A row of tiles: its matrix, and its first row there.
struct RowTile {
  Int batch, head, row;
};

/// Emits how many k-tiles a row of tiles has, which may be none.
using CountKTiles = function_ref<Int(const RowTile &)>;

/// The host's values for a launch, and the order that they give to its work.
/// The methods from `hasWork` on emit code in a kernel.
class RowGrid {
public:
  virtual ~RowGrid() = default;

  /// Who asks for work: a cluster, among so many, in one of its iterations.
  struct Asker {
    Int cluster, clusters, iteration;
  };

  /// The k-tiles of a row from `begin` up to `end`, as in `WorkTile`.
  struct Assignment {
    RowTile at;
    Int begin, end, isPartial, slot;
  };

  /// A row of tiles with `count` partials, or with none that are this
  /// reduction's to add.
  struct Reduction {
    Int getSlot(Int part) const {
      return (part == 0).select(first, base + part * step);
    }

    RowTile at;
    Int count, first, base, step;
  };

  virtual Int hasWork(const Asker &asker) const = 0;
  virtual Assignment assign(const Asker &asker, CountKTiles count) const = 0;
  virtual Reduction getReduction(Int index) const = 0;
  /// The index of the reduction that takes the partial in `slot`.
  virtual Int findReduction(Int slot) const = 0;

  /// How many clusters to launch, how many slots their partials need, and how
  /// many reductions follow. All are i32s, and the last two may be 0.
  Int clusters, slots, reductions;
  /// Whether the clusters may be fewer, or else must be just so many.
  bool isElastic = false;
  /// Whether a cluster may have several work tiles.
  bool iterates = true;

protected:
  explicit RowGrid(Int zero) : clusters(zero), slots(zero), reductions(zero) {}

  /// The number of a cluster's tile, if whole waves of tiles are dealt out
  /// forward and backward in turn. That evens out lengths that rise or fall.
  static Int deal(const Asker &asker);
};

class RowScheduler final : public TileScheduler {
public:
  RowScheduler(ImplicitLocOpBuilder &b, const Schedule &schedule,
               const RowGrid &grid, CountKTiles countKTiles)
      : TileScheduler(b, schedule), grid(grid), countKTiles(countKTiles) {}

  /// The state is the pipeline position, as work tiles differ in length.
  State getInitialState() const override { return {Int(b, 0)}; }
  Int hasWork(Int iteration) const override {
    return grid.hasWork({cluster, clusters, iteration});
  }

  /// The work's `batch` holds the batch and the head. Work with no k-tile takes
  /// one, and `isPadding` says that the kernel must mask it.
  WorkTile getWork(Int iteration, State &state) const override;
  void forEach(Int first, int64_t stride, Body body) const override;

  /// Like `forEach`, where `body` also passes on values of its own. Returns the
  /// last state, which is the position and then those values.
  using Step = function_ref<State(Int iteration, const WorkTile &, ValueRange)>;
  State fold(Int first, int64_t stride, ValueRange initial, Step body) const;

  Int getRank() const { return rank; }

private:
  const RowGrid &grid;
  CountKTiles countKTiles;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_ROWS_H
