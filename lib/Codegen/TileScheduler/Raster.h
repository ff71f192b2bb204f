//===- Raster.h - Persistent schedulers for GEMM-shaped work --------------===//
//
// Tiles are numbered through one matrix of the batch, or one group, after
// another. Within each they go down the columns of one band of rows after
// another, so that the tiles in flight at once share operands in L2.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_RASTER_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_RASTER_H

#include "Codegen/TileScheduler/SplitK.h"

namespace mlir::tensorcore {

/// The sizes of a launch as the schedule orients them. Each is a positive i32.
struct GemmShape {
  SmallVector<Int> batch;
  /// M and N.
  BasicCoord<Int> size;
  Int k;
  /// The array of the groups' sizes along the op's M, or null, and its length.
  Value groupSizes;
  Int groups;
};

/// The host's values for a launch. A tile here is the work of one cluster.
struct TileGrid {
  /// Emits the host's arithmetic.
  static FailureOr<TileGrid> plan(ImplicitLocOpBuilder &b,
                                  const Schedule &schedule,
                                  const GemmShape &shape, PartialTile partial);

  /// The place of tile `number`, in a launch without groups.
  TileCoord locate(Int number, Int rank) const;

  /// The first row and column of tile `number` of a matrix of `extent` tiles.
  BasicCoord<Int> rasterize(Int number, Int rank, BasicCoord<Int> extent) const;

  /// Puts the axis along which groups run first. That is N after a swap.
  template <typename T>
  BasicCoord<T> groupsFirst(BasicCoord<T> at) const {
    return schedule.swap ? at.transpose() : at;
  }

  ImplicitLocOpBuilder &b;
  const Schedule &schedule;
  const GemmShape &shape;
  /// The tiles of one matrix, and of all. With groups, `tiles` is a bound.
  BasicCoord<Int> matrixTiles;
  Int tiles;
  /// The k-tiles of a whole tile.
  Int kTiles;
  /// How many blocks to launch, as an i64.
  Int blocks;
  std::optional<SplitK> split = {};
};

/// Deals whole tiles to the clusters in rotation. Subclasses add a tail of
/// other work. Pipeline positions follow from the iteration in closed form, so
/// ping-pong consumers skip each other's tiles with no bookkeeping.
class RasterScheduler : public TileScheduler {
public:
  /// Gives the scheduler that `grid` needs. With groups, it reads global
  /// memory.
  static std::unique_ptr<RasterScheduler> create(const TileGrid &grid);

  Int hasWork(Int iteration) const override {
    return iteration < wholeTiles + tailTiles;
  }
  WorkTile getWork(Int iteration, State &state) const override;
  void forEach(Int first, int64_t stride, Body body) const override;

  /// The pipeline position after the block's last k-tile.
  Int getEndPosition() const { return wholeTiles * grid.kTiles + tailKTiles; }

  /// Reports invalid data that the scheduler has read. It runs after the work,
  /// so that its code is not in the way of a kernel's start.
  virtual void check() const {}

protected:
  explicit RasterScheduler(const TileGrid &grid)
      : TileScheduler(grid.b, grid.schedule), grid(grid), wholeTiles(b, 0),
        tailTiles(wholeTiles), tailKTiles(wholeTiles), tailStride(wholeTiles) {}

  /// How many of `tiles` fall to this cluster.
  Int getShare(Int tiles) const {
    return (tiles + clusters - 1 - cluster) / clusters;
  }

  struct Progress {
    /// The number of the tile, unless the iteration is in the tail.
    Int number;
    Int inTail, tailIteration, position;
  };
  Progress getProgress(Int iteration) const;

  const TileGrid &grid;
  Int wholeTiles, tailTiles;
  /// The k-tiles of the whole tail, and of its first work tile.
  Int tailKTiles, tailStride;
};

std::unique_ptr<RasterScheduler> createGroupedScheduler(const TileGrid &grid);
std::unique_ptr<RasterScheduler> createSplitKScheduler(const TileGrid &grid);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_RASTER_H
