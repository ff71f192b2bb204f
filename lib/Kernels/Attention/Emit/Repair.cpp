//===- Repair.cpp - Results that a masked value has spoiled ---------------===//
//
// PV multiplies a masked key's value by zero, which makes a NaN of an Inf or a
// NaN. A thread that finds a NaN in a row recomputes its part of that row, one
// key at a time, and leaves out the keys whose weight is zero.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Kernels/Attention/Emit/Results.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

static void repairRow(const ScoreReader &reader, const Softmax &softmax,
                      Fragment &output, size_t row, Softmax::Total total) {
  const Launch &launch = reader.launch;
  const QueryTile &tile = reader.tile;
  const Problem &problem = launch.problem;
  const Geometry &geometry = launch.geometry;
  ImplicitLocOpBuilder &b = launch.b;
  auto own = llvm::filter_to_vector(output.findRow(row), [&](size_t index) {
    return output.getOffset(index).column < problem.valueSize;
  });
  Real zero = total.sum.like(0);

  // The state is the key, the sum of the weights, and a sum for each channel.
  // The weights get a sum of their own, as these scores round differently.
  auto addKey = [&](ValueRange state) {
    Int key(b, state[0]);
    Real weight =
        softmax.weigh(reader.recompute(reader.rows[row], key), total.pivot);
    SmallVector<Int> at = geometry.locateKey(tile.sequence, tile.keyHead, key);
    Int page = at[0].min(geometry.pages - 1),
        first = launch.findFirstChannel() + reader.origin.column;
    SmallVector<Value> next{key + 1, weight + Real(b, state[1])};
    for (auto [index, sum] : llvm::zip_equal(own, state.drop_front(2))) {
      Int channel = first + output.getOffset(index).column;
      if (launch.config.warps.column > 1)
        channel = channel.min(problem.valueSize - 1);
      Value value = loadElement(b, launch.loads.views[V],
                                widenIndices({page, at[1], at[2], channel}));
      Real wide(b, convertFloat(b, value, b.getF32Type()));
      next.push_back(weight.fma(wide.unless(weight == 0, 0), Real(b, sum)));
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
      for (Value sum : state.drop_front(2))
        open = open | (Real(b, sum).isNaN() == 0);
      return open & (Int(b, state[0]) < end);
    };
    SmallVector<Value> state(2 + own.size(), zero);
    state[0] = begin;
    state = emitWhile(b, state, continues, addKey);

    Real scale = zero.like(1) / Real(b, state[1]);
    for (auto [index, sum] : llvm::zip_equal(own, llvm::drop_begin(state, 2))) {
      Real element(b, output.elements[index]);
      output.elements[index] =
          element.unless(element.isNaN(), Real(b, sum) * scale);
    }
  };

  // A NaN among the scores spoils the whole row, and rightly so.
  Int spoiled =
      output.reduceRow(row, [](Real x, Real y) { return x + y; }).isNaN() &
      (total.sum > 0) & (reader.rows[row] < geometry.countRows(tile.sequence));
  emitUpdateIf(b, spoiled, {output.elements}, recompute);
}

void attention::repair(const ScoreReader &reader, const Softmax &softmax,
                       Fragment &output, ArrayRef<Softmax::Total> totals) {
  // One `fma` tests two elements. If it overflows, the rows' own tests decide.
  ImplicitLocOpBuilder &b = reader.launch.b;
  SmallVector<Real> chains(4, totals[0].sum.like(0));
  for (size_t pair : llvm::seq(output.elements.size() / 2)) {
    Real &chain = chains[pair % chains.size()];
    chain = Real(b, output.elements[2 * pair])
                .fma(Real(b, output.elements[2 * pair + 1]), chain);
  }
  Real all = (chains[0] + chains[1]) + (chains[2] + chains[3]);
  emitUpdateIf(b, all.isNaN(), {output.elements}, [&] {
    for (auto [row, total] : llvm::enumerate(totals))
      repairRow(reader, softmax, output, row, total);
  });
}
