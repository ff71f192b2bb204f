//===- SplitK.cpp - Tiles whose K is cut among clusters -------------------===//

#include "Codegen/SplitK.h"

#include "Builder/Scalars.h"
#include "Codegen/Kernel.h"
#include "Codegen/TileScheduler.h"
#include "Kernels/Gemm/Emit/Repair.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;

KSplit::KSplit(const Product &product, Int tiles, Int steps, bool promotes)
    : wholeTiles(tiles.like(0)), cutTiles(tiles), runs(tiles),
      clusterSize(product.schedule.getClusterSize()), spanSteps(steps),
      spanRuns(steps.min(product.schedule.splitK)), runSteps(steps),
      longRuns(steps) {
  const Schedule &s = product.schedule;
  runs = tiles * spanRuns;
  if (s.streamK) {
    cutTiles = tiles % s.streamK;
    wholeTiles = tiles - cutTiles;
    runs = (cutTiles * (steps / kMinStreamSteps).max(1)).min(s.streamK);
    spanSteps = cutTiles.max(1) * steps;
    spanRuns = runs.max(1);
  }
  runSteps = spanSteps / spanRuns;
  longRuns = spanSteps % spanRuns;

  ImplicitLocOpBuilder &b = product.b;
  Int count = (runs + cutTiles).cast(64) * clusterSize;
  slots = memref::AllocOp::create(
      b,
      ArrayRef<OpFoldResult>{getAsOpFoldResult(count.toIndex()),
                             b.getIndexAttr(s.tile.row),
                             b.getIndexAttr(s.tile.column)},
      promotes ? b.getF64Type()
               : getType(b.getContext(), s.instruction->accumulate));
}

Int KSplit::getStart(Int run) const {
  Int inSpan = run % spanRuns;
  return run / spanRuns * spanSteps + inSpan * runSteps + inSpan.min(longRuns);
}

Int KSplit::getRun(Int step) const {
  Int inSpan = step % spanSteps, inLong = longRuns * (runSteps + 1);
  return step / spanSteps * spanRuns +
         (inSpan < inLong)
             .select(inSpan / (runSteps + 1), (inSpan - longRuns) / runSteps);
}

static constexpr int64_t kReductionWarps = 4;

namespace {
/// What a thread adds: a run of `sums` of each part, `parts` of those at once.
struct Share {
  int64_t sums, parts;
};
} // namespace

/// The time goes into waiting for L2, so all of a thread's loads are in flight
/// at once if they can be.
static Share getShare(const Product &product, const KSplit &split) {
  constexpr int64_t kMostSums = 4, kMostLoaded = 64, kLikelyParts = 8;
  int64_t parts = product.schedule.splitK;
  if (product.schedule.streamK)
    parts = (split.runs.divideCeil(split.cutTiles.max(1)) + 1)
                .getConstant()
                .value_or(kLikelyParts);
  parts = std::min(parts, kMostLoaded);
  return {std::min<int64_t>(kMostSums,
                            llvm::bit_floor<uint64_t>(kMostLoaded / parts)),
          parts};
}

/// Adds one block's slots of `count` runs, from slot `first` on.
static SmallVector<Value> addParts(const Product &product, const KSplit &split,
                                   Int first, Int count, BasicCoord<Int> at) {
  ImplicitLocOpBuilder &b = product.b;
  const Schedule &s = product.schedule;
  Share share = getShare(product, split);
  Value slots = split.slots;
  Value zero = emitZero(b, getElementTypeOrSelf(slots));
  SmallVector<Type> types(share.sums, zero.getType());

  auto addSome = [&](Int begin, ValueRange before) {
    SmallVector<tile::GetOp> parts;
    for (int64_t index : llvm::seq(share.parts)) {
      Int slot = first + (begin + index).min(count - 1) * s.getClusterSize();
      parts.push_back(tile::GetOp::create(
          b, types, slots,
          ValueRange{slot.cast(64), at.row.cast(64), at.column.cast(64)}));
      parts.back().setWhole(true);
    }
    SmallVector<Value> sums(before);
    for (auto [index, part] : llvm::enumerate(parts))
      for (auto [sum, term] : llvm::zip_equal(sums, part.getElements()))
        sum = emitAdd(b, sum,
                      arith::SelectOp::create(b, begin + int64_t(index) < count,
                                              term, zero));
    return sums;
  };
  return emitLoop(b, Int(b, 0), count, share.parts,
                  SmallVector<Value>(share.sums, zero), addSome);
}

/// Writes elements that lie side by side in a row of a result.
static void putSums(const Product &product, Value view, ArrayRef<Value> sums,
                    ArrayRef<Int> entry, BasicCoord<Int> at) {
  ImplicitLocOpBuilder &b = product.b;
  bool windowed = product.problem[Operand::C].windowed;
  // Pixels that are side by side there need not be so in the view.
  size_t run = windowed && product.schedule.swap ? 1 : sums.size();
  for (size_t first = 0; first < sums.size(); first += run) {
    Int column = at.column + int64_t(first), inside(b, 1, /*bits=*/1);
    SmallVector<Value> indices =
        product.getIndices(Operand::C, entry, {at.row, column});
    for (auto [dim, index] : llvm::enumerate(indices)) {
      index = Int(b, index).cast(64);
      if (windowed)
        inside = inside &
                 (Int(b, index) <=
                  product.lastIndices.at(product.views[int(Operand::C)])[dim]);
    }
    emitIf(b, inside, [&] {
      tile::PutOp::create(b, sums.slice(first, run), view, indices);
    });
  }
}

/// What thread `id` of the whole grid does.
static void reduceVector(const Product &product, const TileOrder &order,
                         Int id) {
  ImplicitLocOpBuilder &b = product.b;
  const Schedule &s = product.schedule;
  const KSplit &split = *order.split;
  int64_t width = getShare(product, split).sums;
  int64_t perRow = s.tile.column / width;
  Int block = (id / (perRow * s.tile.row)).cast(32);
  Int inTile = (id % (perRow * s.tile.row)).cast(32);
  Int tile = block / s.getClusterSize(), rank = block % s.getClusterSize();
  // A warp's stores run along the result's memory. Where that is down the
  // tile, lanes side by side still read whole sectors.
  int64_t across =
      product.problem[Operand::C].contiguous || !s.swap ? perRow : 8 / width;
  BasicCoord<Int> local{
      inTile / across % s.tile.row,
      (inTile / (across * s.tile.row) * across + inTile % across) * width};

  Place place = order.locate(split.wholeTiles + tile, rank);
  BasicCoord<Int> at = place.origin + local;
  Int first = split.getRun(tile * order.steps);
  Int last = split.getRun((tile + 1) * order.steps - 1);
  tile::awaitPriorKernel(b, *product.problem.target.chip);

  emitIf(b,
         (tile < split.cutTiles) & (at.row < place.end.row) &
             (at.column < place.end.column),
         [&] {
           SmallVector<Value> sums =
               addParts(product, split, split.getSlot(first, tile, rank),
                        last - first + 1, local);
           if (needsRepair(product.op, product.problem))
             sums = repairSums(product, place, sums, [&](Int index) {
               return BasicCoord<Int>{local.row, local.column + index};
             });
           SmallVector<SmallVector<Value>> results(1 + product.others.size());
           for (auto [index, sum] : llvm::enumerate(sums))
             for (auto [all, element] : llvm::zip_equal(
                      results, product.buildElements(
                                   sum, place.entry,
                                   {at.row, (at.column + int64_t(index))
                                                .min(place.end.column - 1)})))
               all.push_back(element);
           for (auto [view, elements] :
                llvm::zip_equal(product.getResultViews(), results))
             putSums(product, view, elements, place.entry, at);
         });
}

void tensorcore::emitReduction(const Product &product, const TileOrder &order) {
  ImplicitLocOpBuilder &b = product.b;
  const Chip &chip = *product.problem.target.chip;
  Coord tile = product.schedule.getClusterTile();
  constexpr int64_t kThreads = kReductionWarps * kWarpSize;
  Int vectors = order.split->cutTiles.cast(64) *
                (tile.row * tile.column / getShare(product, *order.split).sums);
  auto spec = tile::KernelSpec::forThreads(product.getName("add_parts"), chip,
                                           kReductionWarps, vectors,
                                           product.getResultViews());
  llvm::append_range(spec.rarelyRead, product.sources);
  tile::emitKernel(b, spec, [&] {
    Int block(b, tile::BlockIdOp::create(b).getId());
    Int thread(b, tile::ThreadIdOp::create(b));
    reduceVector(product, order, block.cast(64) * kThreads + thread.cast(64));
  });
}
