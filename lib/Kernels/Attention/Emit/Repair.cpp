//===- Repair.cpp - Results that a masked value has spoiled ---------------===//
//
// PV multiplies a masked key's value by zero, which makes a NaN of an Inf or a
// NaN. A thread that finds a NaN in a row recomputes its part of that row, one
// key at a time, and leaves out the keys whose weight is zero.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Host.h"
#include "Kernels/Attention/Emit/Softmax.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

static Real widen(ImplicitLocOpBuilder &b, Value element) {
  return {b, convertFloat(b, element, b.getF32Type())};
}

/// The score as the mainloop holds it, before the causal mask.
Real Softmax::computeScore(Int row, Int key) const {
  int64_t count = 8 * kVectorBytes / getBitWidth(problem.element);
  auto addVector = [&](Int channel, ValueRange state) -> SmallVector<Value> {
    auto read = [&](Input input, Int head, Int position) {
      return tile::GetOp::create(b, SmallVector<Type>(count, problem.element),
                                 launch.views[input],
                                 ValueRange{tile.getBatch().cast(64),
                                            head.cast(64), position.cast(64),
                                            channel.cast(64)},
                                 /*end=*/Value(), /*whole=*/true)
          .getElements();
    };
    ValueRange query = read(Q, tile.getHead(), row);
    Real sum(b, state[0]);
    for (auto [q, k] : llvm::zip_equal(query, read(K, tile.keyHead, key)))
      sum = widen(b, q).fma(widen(b, k), sum);
    return {sum};
  };
  Value score = emitLoop(b, Int(b, 0), Int(b, problem.headSize), count,
                         emitZero(b, b.getF32Type()), addVector)[0];
  if (!problem.editsScores)
    return {b, score};

  auto [head, query] = launch.locate(tile, row);
  Int at[] = {tile.getBatch(), head, query, key};
  auto read =
      llvm::map_to_vector(problem.getScoreInputs(), [&](ElementInput input) {
        return loadScoreInput(input, at);
      });
  auto indices =
      llvm::map_to_vector(at, [](Int each) { return each.cast(64).toIndex(); });
  // The mainloop has made the checks.
  auto emit = [&](ImplicitLocOpBuilder &, Operation &op, IRMapping &values) {
    if (!isa<host::RequireOp>(op))
      emitScalarOp(b, op, values);
  };
  return {b, problem.buildScore(b, score, indices, read, emit)};
}

void Softmax::repair(Fragment &output, size_t row, Real pivot,
                     Real rowSum) const {
  auto own = llvm::filter_to_vector(output.findRow(row), [&](size_t index) {
    return output.getOffset(index).column < problem.valueSize;
  });
  auto before = llvm::map_to_vector(
      own, [&](size_t index) { return output.elements[index]; });
  Real zero = pivot.like(0);

  // The state is the key, the sum of the weights, and a sum for each channel.
  // The weights get a sum of their own, as these scores round differently.
  auto addKey = [&](ValueRange state) {
    Int key(b, state[0]);
    Real weight = exponentiate(
        problem, (computeScore(rows[row], key) - pivot).min(0), shift);
    SmallVector<Value> next{key + 1, weight + Real(b, state[1])};
    for (auto [index, sum] : llvm::zip_equal(own, state.drop_front(2))) {
      Int channel = origin.column + output.getOffset(index).column;
      Value value =
          loadElement(b, launch.views[V],
                      {tile.getBatch().cast(64), tile.keyHead.cast(64),
                       key.cast(64), channel.cast(64)});
      next.push_back(
          weight.fma(widen(b, value).unless(weight == 0, 0), Real(b, sum)));
    }
    return next;
  };
  auto recompute = [&] {
    Attention::KeyRange visible = problem.findVisibleKeys(
        launch.locate(tile, rows[row]).second, tile.queries, tile.keys);
    Int begin = visible.begin.maxSigned(tile.getFirstKey(tile.kTiles - 1)),
        end = visible.end.min(tile.end.column.maxSigned(0));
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
      (rowSum > 0) & (rows[row] < launch.grid.rows);
  SmallVector<Value> after =
      emitIfElse(b, spoiled, recompute, [&] { return before; });
  for (auto [index, element] : llvm::zip_equal(own, after))
    output.elements[index] = element;
}
