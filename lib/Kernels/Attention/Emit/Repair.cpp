//===- Repair.cpp - Results that PV has spoiled ---------------------------===//
//
// PV multiplies a masked key's value by zero, which makes a NaN of an Inf or a
// NaN. It also overflows on values near the largest bf16. A thread that finds
// either in a row recomputes its part of that row, one key at a time.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Kernels/Attention/Emit/Results.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

static Int isSuspect(const Problem &problem, Real x) {
  return problem.mayOverflow() ? (x.abs() < HUGE_VAL) == 0 : x.isNaN();
}

/// Recomputes the elements `own` of a row, if any of them is suspect.
static void repairRow(const ScoreReader &reader, const Softmax &softmax,
                      Fragment &output, size_t row, ArrayRef<size_t> own,
                      Softmax::Total total) {
  const Launch &launch = reader.launch;
  const QueryTile &tile = reader.tile;
  const Problem &problem = launch.problem;
  const Geometry &geometry = launch.geometry;
  ImplicitLocOpBuilder &b = launch.b;
  Real zero = total.sum.like(0);

  // The state is the key, the sum of the weights, and a mean for each channel.
  // The weights get a sum of their own, as these scores round differently. A
  // running mean stays within the range of the values, where a sum would not.
  auto addKey = [&](ValueRange state) {
    Int key(b, state[0]);
    Real weight =
        softmax.weigh(reader.recompute(reader.rows[row], key), total.pivot);
    SmallVector<Int> at = geometry.locateKey(tile.sequence, tile.keyHead, key);
    Int page = at[0].min(geometry.pages - 1),
        first = launch.findFirstChannel() + reader.origin.column;
    Real before(b, state[1]), sum = before + weight;
    Real kept = (before / sum).unless(sum == 0, 1),
         share = (weight / sum).unless(sum == 0, 0);
    if (reader.dropout)
      share =
          share.unless(reader.dropout->keeps(reader.rows[row], key) == 0, 0);
    Int skips = (share == 0) & int64_t(problem.skipsMaskedValues());
    SmallVector<Value> next{key + 1, sum};
    for (auto [index, mean] : llvm::zip_equal(own, state.drop_front(2))) {
      Int channel = first + output.getOffset(index).column;
      if (launch.config.warps.column > 1)
        channel = channel.min(problem.valueSize - 1);
      Value value = loadElement(b, launch.loads.views[V],
                                widenIndices({page, at[1], at[2], channel}));
      Real wide(b, convertFloat(b, value, b.getF32Type()));
      next.push_back(share.fma(wide.unless(skips, 0), kept * Real(b, mean)));
    }
    return next;
  };
  auto recompute = [&] {
    Attention::KeyRange visible = problem.findVisibleKeys(
        geometry.locate(tile.sequence, tile.getHead(), reader.rows[row]).second,
        tile.sequence.queries.length, tile.sequence.keys.length);
    Attention::KeyRange keys = launch.tiles.findKeys(tile);
    Int begin = visible.begin.max(keys.begin), end = visible.end.min(keys.end);
    // Values that are all NaN end the loop at its first key.
    auto continues = [&](ValueRange state) {
      Int open(b, 0, /*bits=*/1);
      for (Value mean : state.drop_front(2))
        open = open | (Real(b, mean).isNaN() == 0);
      return open & (Int(b, state[0]) < end);
    };
    SmallVector<Value> state(2 + own.size(), zero);
    state[0] = begin;
    state = emitWhile(b, state, continues, addKey);

    for (auto [index, mean] :
         llvm::zip_equal(own, llvm::drop_begin(state, 2))) {
      Real element(b, output.elements[index]);
      output.elements[index] = element.unless(
          isSuspect(problem, element) & (Real(b, state[1]) > 0), Real(b, mean));
    }
  };

  // A NaN among the scores spoils the whole row, and rightly so.
  Real all = zero;
  for (size_t index : own)
    all = all + Real(b, output.elements[index]);
  Int spoiled = isSuspect(problem, all) & (total.sum > 0) &
                (reader.rows[row] < geometry.countRows(tile.sequence));
  emitUpdateIf(b, spoiled, {output.elements}, recompute);
}

void attention::repair(const ScoreReader &reader, const Softmax &softmax,
                       Fragment &output, ArrayRef<Softmax::Total> totals) {
  // If this sum overflows, the rows' own tests decide.
  ImplicitLocOpBuilder &b = reader.launch.b;
  Real all = sumProducts(b, output.elements);
  const Problem &problem = reader.launch.problem;
  emitUpdateIf(b, isSuspect(problem, all), {output.elements}, [&] {
    // More means than this would spill beside the output of a wide head.
    constexpr size_t kMaxMeans = 32;
    for (auto [row, total] : llvm::enumerate(totals)) {
      auto own = llvm::filter_to_vector(output.findRow(row), [&](size_t index) {
        return output.getOffset(index).column < problem.valueSize;
      });
      for (size_t first = 0; first < own.size(); first += kMaxMeans)
        repairRow(reader, softmax, output, row,
                  ArrayRef(own).drop_front(first).take_front(kMaxMeans), total);
    }
  });
}
