//===- SplitK.cpp - Tiles whose K is cut among clusters -------------------===//

#include "Codegen/TileScheduler/Raster.h"

using namespace mlir;
using namespace mlir::tensorcore;

SplitK::SplitK(ImplicitLocOpBuilder &b, const Schedule &s, Int tiles,
               Int kTiles, PartialTile partial)
    : wholeTiles(tiles.like(0)), cutTiles(tiles), runs(tiles),
      clusterSize(s.getClusterSize()), kTiles(kTiles), spanLength(kTiles),
      spanRuns(kTiles.min(s.splitK)), runLength(kTiles), longRuns(kTiles) {
  runs = tiles * spanRuns;
  if (s.streamK) {
    cutTiles = tiles % s.streamK;
    wholeTiles = tiles - cutTiles;
    runs = (cutTiles * (kTiles / kMinStreamKTiles).max(1)).min(s.streamK);
    spanLength = cutTiles.max(1) * kTiles;
    spanRuns = runs.max(1);
  }
  runLength = spanLength / spanRuns;
  longRuns = spanLength % spanRuns;
  if (s.reducer != Reducer::Cluster)
    partials = allocateWorkspace(b,
                                 {(runs + cutTiles).cast(64) * clusterSize,
                                  Int(b, partial.shape.row),
                                  Int(b, partial.shape.column)},
                                 partial.element);
  if (s.reducer == Reducer::LastBlock)
    counters = allocateWorkspace(
        b, cutTiles.cast(64) * (clusterSize * s.getTileWarps()),
        b.getI64Type());
}

std::pair<Int, Int> SplitK::getRuns(Int tile) const {
  Int first = getRun(tile * kTiles);
  return {first, getRun((tile + 1) * kTiles - 1) - first + 1};
}

Int SplitK::getStart(Int run) const {
  Int inSpan = run % spanRuns;
  return run / spanRuns * spanLength + inSpan * runLength +
         inSpan.min(longRuns);
}

Int SplitK::getRun(Int kTile) const {
  Int inSpan = kTile % spanLength, inLong = longRuns * (runLength + 1);
  return kTile / spanLength * spanRuns +
         (inSpan < inLong)
             .select(inSpan / (runLength + 1), (inSpan - longRuns) / runLength);
}

namespace {
/// The tail is the cluster's run, which is one or two parts of tiles.
class SplitKScheduler final : public RasterScheduler {
public:
  explicit SplitKScheduler(const TileGrid &grid)
      : RasterScheduler(grid), split(*grid.split), runStart(b, 0) {
    wholeTiles = split.wholeTiles / std::max<int64_t>(1, schedule.streamK);
    runStart = split.getStart(cluster.min(split.runs));
    tailKTiles = split.getStart((cluster + 1).min(split.runs)) - runStart;
    tailStride = tailKTiles.min(grid.kTiles - runStart % grid.kTiles);
    tailTiles = schedule.streamK
                    ? tailKTiles.min(1) + (tailKTiles - tailStride).min(1)
                    : tailTiles.like(1);
  }

  WorkTile getWork(Int iteration, State &) const override {
    auto [number, inTail, tailIteration, position] = getProgress(iteration);
    Int start = runStart + tailIteration * tailStride,
        tile = start / grid.kTiles;
    Int length =
        (tailIteration == 0).select(tailStride, tailKTiles - tailStride);
    return {grid.locate(inTail.select(split.wholeTiles + tile, number), rank),
            inTail.select(start % grid.kTiles, Int(b, 0)),
            inTail.select(length, grid.kTiles),
            position,
            inTail,
            split.getSlot(cluster, tile, rank)};
  }

private:
  const SplitK &split;
  Int runStart;
};
} // namespace

std::unique_ptr<RasterScheduler>
tensorcore::createSplitKScheduler(const TileGrid &grid) {
  return std::make_unique<SplitKScheduler>(grid);
}
