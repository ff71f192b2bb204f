//===- Combine.cpp - Combining the results of split keys ------------------===//

#include "Builder/Scalars.h"
#include "Kernels/Attention/Emit/Results.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kWarps = 4;
/// So many rows of a tile have their own threads, which take the rest in turn.
static constexpr int64_t kRowsAtOnce = 16;

/// Adds partials in order, to a pivot, a sum of weights and a mean for each
/// channel.
static SmallVector<Value> addParts(const Launch &launch,
                                   const RowGrid::Reduction &reduction, Int row,
                                   Int channel, Int first, ValueRange state) {
  ImplicitLocOpBuilder &b = launch.b;
  const Config &c = launch.config;
  auto read = [&](Value array, ArrayRef<Int> at, int64_t count) {
    return GetOp::create(b, SmallVector<Type>(count, b.getF32Type()), array,
                         widenIndices(at), /*end=*/Value(), /*whole=*/true)
        .getElements();
  };
  int64_t parts = c.streamK ? kPartsAtOnce : std::min(c.splitK, kPartsAtOnce);
  SmallVector<ValueRange> statistics, means;
  Real before(b, state[0]), pivot = before;
  for (int64_t part : llvm::seq(parts)) {
    Int slot = reduction.getSlot((first + part).min(reduction.count - 1));
    statistics.push_back(read(launch.statistics, {slot, row, Int(b, 0)}, 2));
    means.push_back(read(launch.partials,
                         {slot * c.warps.column + channel / c.getWarpChannels(),
                          row, channel % c.getWarpChannels()},
                         kChannels));
  }
  for (ValueRange own : statistics)
    pivot = getLarger(pivot, {b, own[0]});

  Real kept = exponentiate(launch.problem, before, pivot) * Real(b, state[1]);
  Real total = kept;
  SmallVector<Real> weights;
  auto isPast = [&](size_t part) {
    return reduction.count <= first + int64_t(part);
  };
  for (auto [part, own] : llvm::enumerate(statistics)) {
    weights.push_back(exponentiate(launch.problem, {b, own[0]}, pivot) *
                      Real(b, own[1]));
    total = total + weights.back().unless(isPast(part), 0);
  }

  // The weights are normalized first, as a sum may overflow where a mean does
  // not. A weight of zero leaves out what it would multiply, even a NaN.
  Real inverse = (total.like(1) / total).unless(total == 0, 0);
  auto weigh = [&](Real weight, Value x, Int skips) {
    skips =
        skips | ((weight == 0) & int64_t(launch.problem.skipsMaskedValues()));
    return (weight * inverse * Real(b, x)).unless(skips, 0);
  };
  SmallVector<Value> next{pivot, total};
  for (Value mean : state.drop_front(2))
    next.push_back(weigh(kept, mean, Int(b, 0, /*bits=*/1)));
  for (auto [part, weight, mean] : llvm::enumerate(weights, means))
    for (auto [sum, x] : llvm::zip_equal(llvm::drop_begin(next, 2), mean))
      sum = Real(b, sum) + weigh(weight, x, isPast(part));
  return next;
}

/// Combines one thread's channels of one of a tile's rows.
static void combineRow(const Launch &launch,
                       const RowGrid::Reduction &reduction,
                       const Sequence &sequence, Int row, Int channel) {
  ImplicitLocOpBuilder &b = launch.b;
  AttentionLikeOp op = launch.problem.op;
  Real zero(b, emitZero(b, b.getF32Type()));
  SmallVector<Value> state(2 + kChannels, zero);
  state[0] = zero.like(-HUGE_VAL);
  state =
      emitLoop(b, Int(b, 0), reduction.count, kPartsAtOnce, state,
               [&](Int first, ValueRange sums) {
                 return addParts(launch, reduction, row, channel, first, sums);
               });

  auto [batch, group, first] = reduction.at;
  Real total(b, state[1]);
  Value factor = closeRow(launch, sequence, group, first + row, {b, state[0]},
                          total, channel == 0);
  Int empty = (total == 0) & int64_t(!op.getPlainSoftmax());
  SmallVector<Value> results;
  for (Value sum : llvm::drop_begin(state, 2)) {
    Real mean = Real(b, sum).unless(total == 0, op.getSinks() ? 0 : NAN);
    results.push_back(convertFloat(
        b, (factor ? mean * Real(b, factor) : mean).unless(empty, 0),
        getElementTypeOrSelf(op.getOutput())));
  }
  SmallVector<Int> at =
      launch.geometry.locateQuery(sequence, group, first + row);
  storeElements(b, results, op.getOutput(), {at[0], at[1], at[2], channel});
}

// Each warp has its own share of the elements, and counts the warps of the same
// number in the other blocks. So no warp needs to tell the others its answer.
void attention::combineIfLast(const Launch &launch, const QueryTile &tile) {
  ImplicitLocOpBuilder &b = launch.b;
  const RowGrid &grid = launch.tiles.getGrid();
  int64_t warps = launch.config.getTileWarps(),
          perRow = launch.problem.valueSize / kChannels;
  Int index = grid.findReduction(tile.slot), thread(b, ThreadIdOp::create(b));
  RowGrid::Reduction reduction = grid.getReduction(index);
  Int end = (launch.geometry.countRows(tile.sequence) - tile.origin.row)
                .min(launch.config.tile.row) *
            perRow;
  Int warp = thread / kWarpSize;
  syncFirstWarps(b, warps);
  emitIf(b, warp * kWarpSize < end, [&] {
    Value isLast = ArriveOp::create(b, b.getI1Type(), launch.counters,
                                    index.cast(64) * warps + warp.cast(64),
                                    reduction.count);
    emitIf(b, isLast, [&] {
      emitLoop(b, thread, end, warps * kWarpSize, [&](Int item) {
        combineRow(launch, reduction, tile.sequence, item / perRow,
                   item % perRow * kChannels);
      });
    });
  });
}

void attention::launchCombine(const Launch &launch) {
  ImplicitLocOpBuilder &b = launch.b;
  const Problem &problem = launch.problem;
  const RowGrid &grid = launch.tiles.getGrid();
  const Chip &chip = *problem.target.chip;
  int64_t perRow = problem.valueSize / kChannels,
          rows = std::min(launch.config.getSlotRows(),
                          launch.config.streamK ? kRowsAtOnce : kMaxSide);
  Int count = grid.reductions.cast(64) * (rows * perRow);
  KernelSpec spec{
      "attention_join", chip, {problem.op.getOutput(), problem.op.getLse()}};
  emitForEachIndex(b, spec, kWarps, count, [&](Int index) {
    RowGrid::Reduction reduction =
        grid.getReduction((index / (rows * perRow)).cast(32));
    emitIf(b, reduction.count != 0, [&] {
      Sequence sequence = launch.geometry.findSequence(reduction.at.batch);
      Int end = (launch.geometry.countRows(sequence) - reduction.at.row)
                    .min(launch.config.tile.row);
      emitLoop(b, (index / perRow % rows).cast(32), end, rows, [&](Int row) {
        combineRow(launch, reduction, sequence, row,
                   (index % perRow).cast(32) * kChannels);
      });
    });
  });
}
