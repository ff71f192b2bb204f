//===- SplitK.cpp - Tiles whose K is cut among clusters -------------------===//

#include "Builder/Scalars.h"
#include "Codegen/TileScheduler/Raster.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

SplitK::SplitK(ImplicitLocOpBuilder &b, const Schedule &s, Int tiles,
               Int kTiles, Type partial)
    : wholeTiles(tiles.like(0)), cutTiles(tiles), runs(tiles),
      clusterSize(s.getClusterSize()), spanLength(kTiles),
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
  Int slots = (runs + cutTiles).cast(64) * clusterSize;
  OpFoldResult sizes[] = {slots.toMixedIndex(), b.getIndexAttr(s.tile.row),
                          b.getIndexAttr(s.tile.column)};
  partials = memref::AllocOp::create(b, sizes, partial);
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

/// What a thread of the reduction adds: `width` adjacent elements of each
/// partial, and `slots` of the partials at once.
struct Share {
  int64_t width, slots;
};
} // namespace

std::unique_ptr<RasterScheduler>
tensorcore::createSplitKScheduler(const TileGrid &grid) {
  return std::make_unique<SplitKScheduler>(grid);
}

/// The time goes into waiting for L2, so all of a thread's loads are in flight
/// at once if they can be.
static Share getShare(const TileGrid &grid) {
  constexpr int64_t kMaxWidth = 4, kMaxLoaded = 64, kLikelySlots = 8;
  int64_t slots = grid.schedule.splitK;
  if (grid.schedule.streamK)
    slots = (grid.split->runs.divideCeil(grid.split->cutTiles.max(1)) + 1)
                .getConstant()
                .value_or(kLikelySlots);
  slots = std::min(slots, kMaxLoaded);
  return {std::min<int64_t>(kMaxWidth,
                            llvm::bit_floor<uint64_t>(kMaxLoaded / slots)),
          slots};
}

/// Adds one block's partials of `count` runs, from slot `first` on.
static SmallVector<Value> addPartials(const TileGrid &grid, Share share,
                                      Int first, Int count,
                                      BasicCoord<Int> at) {
  ImplicitLocOpBuilder &b = grid.b;
  Value zero = emitZero(b, getElementTypeOrSelf(grid.split->partials));
  SmallVector<Type> types(share.width, zero.getType());
  auto addSome = [&](Int begin, ValueRange before) {
    SmallVector<tile::GetOp> loads;
    for (int64_t index : llvm::seq(share.slots)) {
      Int slot = first + (begin + index).min(count - 1) *
                             grid.schedule.getClusterSize();
      loads.push_back(tile::GetOp::create(
          b, types, grid.split->partials,
          ValueRange{slot.cast(64), at.row.cast(64), at.column.cast(64)}));
      loads.back().setWhole(true);
    }
    SmallVector<Value> totals(before);
    for (auto [index, load] : llvm::enumerate(loads))
      for (auto [total, partial] : llvm::zip_equal(totals, load.getElements()))
        total = emitAdd(b, total,
                        arith::SelectOp::create(
                            b, begin + int64_t(index) < count, partial, zero));
    return totals;
  };
  return emitLoop(b, Int(b, 0), count, share.slots,
                  SmallVector<Value>(share.width, zero), addSome);
}

void tensorcore::launchReduction(
    const TileGrid &grid, KernelSpec spec, bool alongRows,
    function_ref<void(const ReducedVector &)> finish) {
  constexpr int64_t kWarps = 4;
  ImplicitLocOpBuilder &b = grid.b;
  const Schedule &s = grid.schedule;
  const SplitK &split = *grid.split;
  Share share = getShare(grid);
  int64_t perRow = s.tile.column / share.width, perTile = perRow * s.tile.row;
  spec.setThreads(kWarps,
                  split.cutTiles.cast(64) * (perTile * s.getClusterSize()));

  emitKernel(b, spec, [&] {
    Int blockId(b, tile::BlockIdOp::create(b).getId()),
        thread(b, tile::ThreadIdOp::create(b));
    Int id = blockId.cast(64) * (kWarps * kWarpSize) + thread.cast(64);
    Int block = (id / perTile).cast(32), inTile = (id % perTile).cast(32);
    Int tile = block / s.getClusterSize(), rank = block % s.getClusterSize();
    // A warp's stores run along the result's memory. Where that is down the
    // tile, lanes side by side still read whole sectors.
    int64_t across = alongRows ? perRow : 8 / share.width;
    BasicCoord<Int> local{
        inTile / across % s.tile.row,
        (inTile / (across * s.tile.row) * across + inTile % across) *
            share.width};
    TileCoord coord = grid.locate(split.wholeTiles + tile, rank);
    BasicCoord<Int> at = coord.origin + local;
    Int first = split.getRun(tile * grid.kTiles);
    Int last = split.getRun((tile + 1) * grid.kTiles - 1);

    awaitPriorKernel(b, spec.chip);
    Int isInside = (tile < split.cutTiles) & (at.row < coord.end.row) &
                   (at.column < coord.end.column);
    emitIf(b, isInside, [&] {
      finish({coord, local, at,
              addPartials(grid, share, split.getSlot(first, tile, rank),
                          last - first + 1, local)});
    });
  });
}
