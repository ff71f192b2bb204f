//===- SplitK.h - Tiles whose K is cut among clusters ---------------------===//
//
// The first tiles stay whole. The k-tiles of the others, laid end to end, are
// cut into runs, and cluster r takes run r. No run is longer than a tile, so it
// has a part in one tile or in two:
//
//   tile   |     0     |     1     |     2     |
//   run    |    0   |    1   |    2   |    3   |
//   slot   |    0   |1 |  2  |  3  |4 |    5   |
//
// A part's slot in the workspace is its run plus its tile. Reducers.h adds each
// tile's parts in order, so the result has the same bits on every run.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_SPLITK_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_SPLITK_H

#include "Codegen/Kernel.h"
#include "Codegen/TileScheduler/TileScheduler.h"

namespace mlir::tensorcore {

/// A block's accumulators, of which a gated GEMM has two for each column.
struct PartialTile {
  Type element;
  Coord shape;
};

/// How a launch cuts K. A tile here is the work of one cluster, and tiles are
/// numbered from the first that is cut.
class SplitK {
public:
  /// Emits the host's arithmetic, and allocates what the reducer needs.
  SplitK(ImplicitLocOpBuilder &b, const Schedule &schedule, Int tiles,
         Int kTiles, PartialTile partial);

  /// The first k-tile of `run`, which may be the run after the last.
  Int getStart(Int run) const;

  /// The run that has `kTile`.
  Int getRun(Int kTile) const;

  /// The first run that has a part of `tile`, and the number of its parts.
  std::pair<Int, Int> getRuns(Int tile) const;

  /// The slot of one block of a cluster.
  Int getSlot(Int run, Int tile, Int rank) const {
    return (run + tile) * clusterSize + rank;
  }

  Int wholeTiles, cutTiles, runs;
  /// A stack of tiles of partial accumulators, one in each slot. It is null if
  /// clusters add them.
  Value partials;
  /// If the last block adds them, a counter for each warp of each block's tile.
  Value counters;

private:
  int64_t clusterSize;
  Int kTiles;
  /// Runs divide a span evenly: one tile for split-K, and all for stream-K.
  /// The first `longRuns` of its runs have one k-tile more than `runLength`.
  Int spanLength, spanRuns, runLength, longRuns;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_SPLITK_H
