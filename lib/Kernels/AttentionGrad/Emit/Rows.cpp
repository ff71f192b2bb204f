//===- Rows.cpp - The statistics of each query ----------------------------===//

#include "Builder/Scalars.h"
#include "Kernels/Attention/Emit/Exponentials.h"
#include "Kernels/Attention/Emit/Pairs.h"
#include "Kernels/AttentionGrad/Emit/Launch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;
using namespace mlir::tensorcore::tile;
using attention::kChannelsAtOnce;
using attention::kLog2E;

/// So many adjacent lanes share a query, as they share a row of a `Fragment`.
static constexpr int64_t kLanesOfRow = 4;

static Real add(Real x, Real y) { return x + y; }

namespace {
/// One lane of one query.
class RowDescriber {
public:
  RowDescriber(const Launch &launch, Int slot, Int row, Int lane)
      : launch(launch), b(launch.b), problem(launch.problem), slot(slot),
        row(row), lane(lane), tile(launch.tiles.getQueryTile(slot)),
        query(tile.row + row), exists(query < tile.sequence.queries.length),
        at(launch.geometry.locateQuery(tile.sequence, tile.head, query)),
        zero(b, emitZero(b, b.getF32Type())) {}

  void run(Value output) const {
    SmallVector<Value> read{zero, zero, zero.like(-HUGE_VAL)};
    emitUpdateIf(b, exists, {read},
                 [&] { llvm::copy(load(output), read.begin()); });
    Real delta = Fragment::reduceLanes({b, read[0]}, add), lse(b, read[2]);
    Int isLarge = (lse.abs() > Attention::kLargeLse) & (lse != -HUGE_VAL);
    // A row whose dO is zero adds nothing, whatever its P is.
    Int isIdle = (Fragment::reduceLanes({b, read[1]}, add) == 0) & (delta == 0);
    Int isEmpty = (lse == -HUGE_VAL) | (isLarge & isIdle);
    isLarge = isLarge & (isIdle == 0);

    SmallVector<Value> total{lse.unless(isEmpty, HUGE_VAL), zero};
    emitUpdateIf(b, Int(b, BallotOp::create(b, isLarge)) != 0, {total}, [&] {
      auto [pivot, sum] = recomputeSoftmax(isLarge);
      total[0] = Real(b, total[0]).unless(isLarge, pivot);
      total[1] = zero.unless(isLarge, attention::getLogarithm(sum) * -kLog2E);
    });
    // One `fma` cannot subtract a large pivot exactly. The NaN leaves such a
    // row to the kernel that repairs.
    Real statistics[] = {(Real(b, total[0]) * -kLog2E).unless(isLarge, NAN),
                         delta.unless(isEmpty, 0),
                         {b, total[0]},
                         {b, total[1]}};
    Real own = statistics[0];
    for (int64_t which : llvm::seq<int64_t>(1, kStatistics))
      own = own.unless(lane == which, statistics[which]);
    SmallVector<Int> place = launch.locateStatistic(slot, row, Offset);
    place[1] = place[1] + lane * (launch.config.tile.row / kVectorFloats);
    storeElements(b, Value(own), launch.rows, place);
  }

private:
  /// The lane's parts of delta and of the magnitude of dO, and the `lse`.
  SmallVector<Value> load(Value output) const {
    Real delta = zero, magnitude = zero;
    for (int64_t first = 0; first < problem.valueSize;
         first += kLanesOfRow * kChannelsAtOnce) {
      Int channel = lane * kChannelsAtOnce + first,
          inside = channel.min(problem.valueSize - kChannelsAtOnce);
      Real sum = delta;
      SmallVector<Real> result = attention::loadChannels(b, output, at, inside);
      for (auto [x, y] : llvm::zip_equal(
               attention::loadChannels(b, launch.views[DO], at, inside),
               result)) {
        sum = x.fma(y, sum);
        magnitude = magnitude + x.abs();
      }
      delta = delta.unless(channel == inside, sum);
    }
    auto read = [&](Value array) {
      return Real(b, loadElement(b, array, widenIndices(at)));
    };
    if (Value gradient = launch.op.getLseGrad())
      delta = delta - read(gradient).unless(lane != 0, 0);
    return {delta, magnitude, read(launch.op.getLse())};
  }

  /// The row's max score, and its sum of exponentials relative to that. All
  /// lanes of the warp run this, and those that `need` it walk their keys.
  std::pair<Real, Real> recomputeSoftmax(Int needs) const {
    const Sequence &sequence = tile.sequence;
    auto [begin, end] = problem.findVisibleKeys(query, sequence.queries.length,
                                                sequence.keys.length);
    auto include = [&](ValueRange state, Real score) -> SmallVector<Value> {
      Real before(b, state[0]), pivot = attention::getLarger(before, score);
      return {pivot, Real(b, state[1])
                         .fma(attention::exponentiate(problem, before, pivot),
                              attention::exponentiate(problem, score, pivot))};
    };
    SmallVector<Value> state = emitLoop(
        b, begin + lane, needs.select(end, end.like(0)), kLanesOfRow,
        {zero.like(-HUGE_VAL), zero}, [&](Int key, ValueRange now) {
          return include(
              now,
              {b,
               launch.recomputeScore(sequence, tile.head, query, key).value});
        });
    if (Value sinks = problem.op.getSinks())
      state = include(
          state, Real(b, convertFloat(
                             b, loadElement(b, sinks, widenIndices(tile.head)),
                             b.getF32Type()))
                     .unless(lane != 0, -HUGE_VAL));
    Real own(b, state[0]),
        pivot = Fragment::reduceLanes(own, attention::getLarger);
    return {pivot,
            Fragment::reduceLanes(Real(b, state[1]) * attention::exponentiate(
                                                          problem, own, pivot),
                                  add)};
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const Problem &problem;
  Int slot, row, lane;
  QueryTile tile;
  Int query, exists;
  SmallVector<Int> at;
  Real zero;
};
} // namespace

/// The first warp reports lengths and offsets that are out of range. Sequences
/// that overlap would wait for each other's turns forever, so they get no
/// tickets.
static void resetTickets(const Launch &launch, Int lane) {
  ImplicitLocOpBuilder &b = launch.b;
  Int overlaps(b, 0, /*bits=*/1);
  auto check = [&](Int index, ValueRange earlier) -> SmallVector<Value> {
    launch.geometry.checkSequence(index);
    Int any(b, earlier[0]);
    for (Value offsets :
         {launch.op.getQueryOffsets(), launch.op.getKeyOffsets()})
      if (offsets)
        any = any |
              (loadInt(b, offsets, index + 1).maxSigned(0) <
               loadInt(b, offsets, index).maxSigned(0)) |
              (loadInt(b, offsets, Int(b, 0)) != 0);
    return {any};
  };
  if (launch.problem.isRagged())
    overlaps = {b, emitLoop(b, lane, launch.geometry.batch, kWarpSize,
                            Value(overlaps), check)[0]};
  overlaps = Int(b, BallotOp::create(b, overlaps)) != 0;
  Int zero(b, 0, 64);
  emitIf(b, lane == 0, [&] {
    storeElements(b, {overlaps.select(launch.tiles.count, zero), zero},
                  launch.words, zero.like(Tickets));
  });
}

void attention_grad::launchRows(const Launch &launch, Value output) {
  static_assert(kLanesOfRow == kStatistics, "each lane stores one statistic");
  ImplicitLocOpBuilder &b = launch.b;
  int64_t threads = launch.config.tile.row * kLanesOfRow;
  KernelSpec spec{"attention_grad_rows",
                  *launch.problem.target.chip,
                  {launch.rows, launch.words}};
  spec.rarelyRead = {launch.views[Q], launch.views[K]};
  emitForEachIndex(
      b, spec, /*warps=*/8, launch.tiles.slots * threads, [&](Int index) {
        Int slot = (index / threads).cast(32), own = (index % threads).cast(32);
        RowDescriber(launch, slot, own / kLanesOfRow, own % kLanesOfRow)
            .run(output);
        emitIf(b, own == 0, [&] {
          storeElements(b, Value(index.like(0)), launch.words,
                        slot + int64_t(Turns));
        });
        emitIf(b, index < kWarpSize, [&] { resetTickets(launch, own); });
      });
}
