//===- Triangular.h - Rows of tiles with their own ranges of K ------------===//
//
// A work tile is a row of tiles, which it reduces along the columns: its
// k-tiles are the row's tiles. They are walked backward from `end.column`. So
// the k-tile that hangs over an edge does so before column 0, where loads give
// zeros, and what lies past the end is never read. A causal diagonal also falls
// in the fewest k-tiles.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_TRIANGULAR_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_TRIANGULAR_H

#include "Codegen/TileScheduler/TileScheduler.h"

namespace mlir::tensorcore {

/// The host's values for a launch over a batch of `heads` matrices each.
struct TriangularGrid {
  /// Emits the host's arithmetic. A tile's K is cut into `splits` parts.
  /// `causal` says that later rows have more of K.
  TriangularGrid(const Schedule &schedule, const Card &card, Int batch,
                 int64_t heads, Int rows, Int splits, bool causal);

  /// How many blocks to launch, as an i64.
  Int getBlocks() const { return tiles.divideCeil(run).cast(64); }

  int64_t heads;
  Int rows, splits, rowTiles, tiles;
  /// How many consecutive work tiles a block takes: 2 pairs a long row with a
  /// short one.
  Int run;
};

class TriangularScheduler final : public TileScheduler {
public:
  /// Gives the first column and the end that a row of tiles needs, for its
  /// batch and its first row. The range may be empty or reversed.
  using ColumnRange = function_ref<std::pair<Int, Int>(Int batch, Int row)>;

  TriangularScheduler(ImplicitLocOpBuilder &b, const Schedule &schedule,
                      const TriangularGrid &grid, ColumnRange getColumns)
      : TileScheduler(b, schedule), grid(grid), getColumns(getColumns) {}

  /// The state is the pipeline position, as work tiles differ in length.
  State getInitialState() const override { return {Int(b, 0)}; }
  Int hasWork(Int iteration) const override {
    return getNumber(iteration) < grid.tiles;
  }
  WorkTile getWork(Int iteration, State &state) const override;
  void forEach(Int first, int64_t stride, Body body) const override;

private:
  Int getNumber(Int iteration) const {
    return (iteration / grid.run * clusters + cluster) * grid.run +
           iteration % grid.run;
  }

  const TriangularGrid &grid;
  ColumnRange getColumns;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_TRIANGULAR_H
