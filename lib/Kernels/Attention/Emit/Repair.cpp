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

void attention::repairRow(const ScoreReader &reader, const Softmax &softmax,
                          Fragment &output, size_t row, Softmax::Total total) {
  const Launch &launch = reader.launch;
  const QueryTile &tile = reader.tile;
  const Problem &problem = launch.problem;
  const Geometry &geometry = launch.geometry;
  ImplicitLocOpBuilder &b = launch.b;
  auto own = llvm::filter_to_vector(output.findRow(row), [&](size_t index) {
    return output.getOffset(index).column < problem.valueSize;
  });
  auto before = llvm::map_to_vector(
      own, [&](size_t index) { return output.elements[index]; });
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
    SmallVector<Value> after = before;
    for (auto [element, sum] :
         llvm::zip_equal(after, llvm::drop_begin(state, 2)))
      element = Real(b, element)
                    .unless(Real(b, element).isNaN(), Real(b, sum) * scale);
    return after;
  };

  // A NaN among the scores spoils the whole row, and rightly so.
  Int spoiled =
      output.reduceRow(row, zero, [](Real x, Real y) { return x + y; })
          .isNaN() &
      (total.sum > 0) & (reader.rows[row] < geometry.countRows(tile.sequence));
  SmallVector<Value> after =
      emitIfElse(b, spoiled, recompute, [&] { return before; });
  for (auto [index, element] : llvm::zip_equal(own, after))
    output.elements[index] = element;
}
