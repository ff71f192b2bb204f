//===- SplitK.h - Tiles whose K is cut among clusters ---------------------===//
//
// The first tiles stay whole. The steps of the others, laid end to end, are cut
// into runs, and cluster r takes run r. No run is longer than a tile, so it has
// a part in one tile or in two:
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

#ifndef TENSORCORE_CODEGEN_SPLITK_H
#define TENSORCORE_CODEGEN_SPLITK_H

#include "Kernels/Gemm/Emit/Launch.h"

namespace mlir::tensorcore {

/// Tiles count in clusters' worth, from the first that is cut.
class KSplit {
public:
  /// Emits the host's arithmetic, for `tiles` tiles of `steps` steps in all.
  KSplit(const Product &product, Int tiles, Int steps, bool promotes);

  /// The first step of `run`, which may be the one after the last.
  Int getStart(Int run) const;

  /// The run that has `step`.
  Int getRun(Int step) const;

  /// The slot of one block of a cluster.
  Int getSlot(Int run, Int tile, Int rank) const {
    return (run + tile) * clusterSize + rank;
  }

  Int wholeTiles, cutTiles, runs;
  /// A stack of tiles of sums.
  Value slots;

private:
  int64_t clusterSize;
  /// Runs divide a span evenly: one tile for split-K, and all for stream-K.
  /// The first `longRuns` of its runs have one step more than `runSteps`.
  Int spanSteps, spanRuns, runSteps, longRuns;
};

class TileOrder;

/// Launches the kernel that adds the parts, and finishes their tiles.
void emitReduction(const Product &product, const TileOrder &order);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_SPLITK_H
