//===- Pairs.cpp - Computing on pairs of a query and a key ----------------===//

#include "Kernels/Attention/Emit/Pairs.h"
#include "Builder/Scalars.h"
#include "Codegen/Kernel.h"
#include "Dialect/Host/IR/Host.h"
#include "Kernels/Attention/Emit/ScoreInputs.h"
#include <map>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

BasicCoord<Int> attention::findOrigin(ImplicitLocOpBuilder &b,
                                      tile::FragmentType type) {
  Layout layout = type.getLayout();
  Int thread(b, tile::ThreadIdOp::create(b));
  return layout.apply(Index::Warp, thread / kWarpSize) +
         layout.apply(Index::Lane, thread % kWarpSize);
}

/// Has a bit for each of a thread's next 32 elements of a row, which is set if
/// the element is less than `columns` from the first. That may be negative.
static Int markColumns(Int columns) {
  // A thread has two of every eight columns.
  columns = columns.maxSigned(0).min(128);
  Int count = (columns / 8 * 2 + (columns % 8).min(2)).cast(64);
  return ((count.like(1) << count) - 1).cast(32);
}

void attention::hideColumns(Fragment &scores, size_t row, Int first,
                            Attention::KeyRange visible, int64_t untested) {
  // One instruction, `R2P`, turns up to eight bits into predicates.
  Int bits = first;
  for (auto [place, index] : llvm::enumerate(scores.findRow(row))) {
    int64_t column = scores.getOffset(index).column;
    if (place % 32 == 0) {
      bits = markColumns(visible.end - first - column);
      if (visible.begin.getConstant() != 0)
        bits = bits & (markColumns(visible.begin - first - column) ^ -1);
    }
    if (column >= untested)
      scores.elements[index] = scores[index].unless(
          (bits & (int64_t(1) << place % 32)) == 0, -HUGE_VAL);
  }
}

Int attention::conceal(ImplicitLocOpBuilder &b, Int value) {
  return {b, tile::ShuffleXorOp::create(b, b.getI32Type(), Value(value),
                                        /*distance=*/0)
                 .getResult(0)};
}

Real attention::sumProducts(ImplicitLocOpBuilder &b, ArrayRef<Value> elements) {
  SmallVector<Real> chains(4, {b, emitZero(b, b.getF32Type())});
  for (size_t pair : llvm::seq(elements.size() / 2)) {
    Real &chain = chains[pair % chains.size()];
    chain =
        Real(b, elements[2 * pair]).fma(Real(b, elements[2 * pair + 1]), chain);
  }
  return (chains[0] + chains[1]) + (chains[2] + chains[3]);
}

Dropout attention::loadDropout(ImplicitLocOpBuilder &b, const Problem &problem,
                               Int batch, Int head) {
  return {{b, problem.op.getDropout()},
          loadInt(b, problem.op.getSeed(), {}),
          batch * problem.heads + head};
}

SmallVector<Int> attention::findKept(const Dropout &dropout,
                                     const Fragment &tile,
                                     BasicCoord<Int> first, bool transposed) {
  constexpr int64_t kLater = Dropout::kDistance;
  first = transposed ? first.transpose() : first;
  std::map<std::pair<int64_t, int64_t>, Dropout::Draw> draws;
  return llvm::map_to_vector(
      llvm::seq(tile.elements.size()), [&](size_t index) {
        Coord at = tile.getOffset(index);
        at = transposed ? at.transpose() : at;
        std::pair corner(at.row & ~kLater, at.column & ~kLater);
        if (!draws.count(corner))
          draws.emplace(corner, dropout.draw(first.row + corner.first,
                                             first.column + corner.second));
        auto isLater = [&](int64_t x) {
          return first.row.like(x & kLater) != 0;
        };
        return dropout.keeps(draws.at(corner), isLater(at.row),
                             isLater(at.column));
      });
}

SmallVector<Real> attention::loadChannels(ImplicitLocOpBuilder &b, Value array,
                                          ArrayRef<Int> row, Int channel) {
  auto run = tile::GetOp::create(
      b, SmallVector<Type>(kChannelsAtOnce, getElementTypeOrSelf(array)), array,
      widenIndices({row[0], row[1], row[2], channel}), /*end=*/Value(),
      /*whole=*/true);
  return llvm::map_to_vector(run.getElements(), [&](Value element) {
    return Real(b, convertFloat(b, element, b.getF32Type()));
  });
}

Real attention::multiplyRows(ImplicitLocOpBuilder &b, Value x,
                             ArrayRef<Int> ofX, Value y, ArrayRef<Int> ofY,
                             int64_t channels) {
  auto add = [&](Int channel, ValueRange state) -> SmallVector<Value> {
    SmallVector<Real> left = loadChannels(b, x, ofX, channel);
    Real sum(b, state[0]);
    for (auto [l, r] : llvm::zip_equal(left, loadChannels(b, y, ofY, channel)))
      sum = l.fma(r, sum);
    return {sum};
  };
  return {b, emitLoop(b, Int(b, 0), Int(b, channels), kChannelsAtOnce,
                      emitZero(b, b.getF32Type()), add)[0]};
}

Attention::Score attention::recomputeScore(ImplicitLocOpBuilder &b,
                                           const Problem &problem, Real product,
                                           Value keyScale, ArrayRef<Int> at) {
  auto read = llvm::map_to_vector(problem.scoreInputs, [&](ElementInput input) {
    return loadElement(b, input.first, locateInput(b, input, at));
  });
  auto emit = [&](ImplicitLocOpBuilder &, Operation &op, IRMapping &values) {
    if (!isa<host::RequireOp>(op))
      emitScalarOp(b, op, values);
  };
  return problem.buildScore(b, product, keyScale, toIndices(at), read, emit);
}
