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
// A part's slot in the workspace is its run plus its tile. A second kernel adds
// each tile's slots in order, so the result has the same bits on every run, and
// no block ever waits for another.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_SPLITK_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_SPLITK_H

#include "Codegen/Kernel.h"
#include "Codegen/TileScheduler/TileScheduler.h"

namespace mlir::tensorcore {

/// How a launch cuts K. A tile here is the work of one cluster, and tiles are
/// numbered from the first that is cut.
class SplitK {
public:
  /// Emits the host's arithmetic, and allocates partials of type `partial`.
  SplitK(ImplicitLocOpBuilder &b, const Schedule &schedule, Int tiles,
         Int kTiles, Type partial);

  /// The first k-tile of `run`, which may be the run after the last.
  Int getStart(Int run) const;

  /// The run that has `kTile`.
  Int getRun(Int kTile) const;

  /// The slot of one block of a cluster.
  Int getSlot(Int run, Int tile, Int rank) const {
    return (run + tile) * clusterSize + rank;
  }

  Int wholeTiles, cutTiles, runs;
  /// A stack of tiles of partial accumulators, one in each slot.
  Value partials;

private:
  int64_t clusterSize;
  /// Runs divide a span evenly: one tile for split-K, and all for stream-K.
  /// The first `longRuns` of its runs have one k-tile more than `runLength`.
  Int spanLength, spanRuns, runLength, longRuns;
};

/// The sums of the partials of some adjacent elements in one row of a tile.
struct ReducedVector {
  TileCoord tile;
  /// The first element's place in the tile, and in the result.
  BasicCoord<Int> local, at;
  SmallVector<Value> accumulators;
};

struct TileGrid;

/// Launches the kernel that adds the partials, and has `finish` store them.
/// `spec` needs no attributes and no blocks. `alongRows` says that the result
/// is contiguous along a tile's rows.
void launchReduction(const TileGrid &grid, KernelSpec spec, bool alongRows,
                     function_ref<void(const ReducedVector &)> finish);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_SPLITK_H
