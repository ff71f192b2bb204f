//===- Repair.cpp - Results that a fast path cannot give ------------------===//
//
// Two kinds of fast path are right only while an accumulator stays finite. One
// multiplies by zeros that the op does not have, which make a NaN of an Inf.
// The other scales the terms of a split f32, which may then overflow. A thread
// recomputes each accumulator that is not finite, one k at a time.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Codegen/Repack.h"
#include "Kernels/Gemm/Emit/Launch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

namespace {
/// An element of A or B in the original operand, before any repacking.
struct StoredElement {
  Value array;
  /// The indices, clamped to the array.
  SmallVector<Value> indices;
  Int inside;
};
} // namespace

/// Locates the element at `k` in the row of A, or the column of B, that `side`
/// names.
static StoredElement findStored(const Launch &launch, Operand operand,
                                ArrayRef<Int> batch, Int side, Int k) {
  ImplicitLocOpBuilder &b = launch.b;
  BasicCoord<Int> at{side, k};
  StoredElement stored{
      launch.sources[int(operand)],
      launch.getIndices(operand, batch,
                        launch.problem[operand].kMajor ? at : at.transpose()),
      Int(b, 1, /*bits=*/1)};
  for (auto [index, last] :
       llvm::zip_equal(stored.indices, launch.lastIndices.at(stored.array))) {
    stored.inside = stored.inside & (Int(b, index) <= last.cast(32));
    index = Int(b, index).min(last.cast(32)).cast(64);
  }
  return stored;
}

/// Recomputes the accumulator at `at`, without the zeros that the kernel adds.
static Value addTerms(const Launch &launch, ArrayRef<Int> batch,
                      BasicCoord<Int> at) {
  ImplicitLocOpBuilder &b = launch.b;
  ContractionOp op = launch.op;
  Real zero(b, emitZero(b, op.getAccumulatorType()));
  auto read = [&](const StoredElement &stored) {
    Value element = loadElement(b, stored.array, stored.indices);
    return zero.unless(stored.inside,
                       Real(b, widenOperand(b, element, op.getMmaType(element),
                                            op.getAccumulatorType())));
  };
  // The loop stops at a NaN, so data that is all NaN costs one iteration for
  // each accumulator.
  auto continues = [&](ValueRange state) {
    return (Int(b, state[0]) < launch.shape.k) &
           (Real(b, state[1]).isNaN() == 0);
  };
  auto addOne = [&](ValueRange state) -> SmallVector<Value> {
    Int k(b, state[0]);
    Real accumulator(b, state[1]);
    StoredElement left = findStored(launch, Operand::A, batch, at.row, k),
                  right = findStored(launch, Operand::B, batch, at.column, k);
    Int isTerm = launch.config.swap
                     ? launch.hasTerm(batch, at.row, k, right.inside)
                     : launch.hasTerm(batch, at.column, k, left.inside);
    Real first = read(left);
    return {k + 1,
            accumulator.unless(isTerm, first.fma(read(right), accumulator))};
  };
  return emitWhile(b, {Int(b, 0), zero}, continues, addOne)[1];
}

static Int isNotFinite(Real x) { return (x.abs() < HUGE_VAL) == 0; }

/// Emits an i1 that is true if one of `accumulators` is not finite, and may be
/// true if one is only huge. Each FMA tests two accumulators.
static Int mayHoldNonFinite(ImplicitLocOpBuilder &b,
                            ArrayRef<Value> accumulators) {
  constexpr size_t kChains = 4;
  SmallVector<Real, kChains> chains;
  for (size_t first = 0; first < accumulators.size(); first += 2) {
    Real x(b, accumulators[first]),
        y(b, accumulators[std::min(first + 1, accumulators.size() - 1)]);
    if (size_t chain = first / 2 % kChains; chain < chains.size())
      chains[chain] = x.fma(y, chains[chain]);
    else
      chains.push_back(x * y);
  }
  Real total = chains.pop_back_val();
  for (Real chain : chains)
    total = total + chain;
  return isNotFinite(total);
}

/// Recomputes the accumulators that are not finite. Registers cannot be
/// indexed, so the loop finds them in a bit mask, and writes them back with
/// selects.
static SmallVector<Value>
replaceNonFinite(const Launch &launch, const TileCoord &tile,
                 ArrayRef<Value> accumulators,
                 function_ref<BasicCoord<Int>(Int)> locate) {
  constexpr int64_t kWordBits = 32;
  ImplicitLocOpBuilder &b = launch.b;
  auto count = int64_t(accumulators.size());
  SmallVector<Int> words(llvm::divideCeil(count, kWordBits), Int(b, 0));
  for (int64_t index : llvm::seq(count))
    words[index / kWordBits] =
        words[index / kWordBits] |
        (isNotFinite({b, accumulators[index]}).cast(kWordBits)
         << index % kWordBits);

  auto visit = [&](Int index, ValueRange now) {
    Int word = words[0];
    for (auto [number, other] : llvm::drop_begin(llvm::enumerate(words)))
      word = (index / kWordBits == int64_t(number)).select(other, word);
    BasicCoord<Int> at = tile.origin + locate(index);
    auto replace = [&] {
      Value accumulator = addTerms(launch, tile.batch, at);
      return llvm::map_to_vector(llvm::seq(count), [&](int64_t own) -> Value {
        return arith::SelectOp::create(b, index == own, accumulator, now[own]);
      });
    };
    return emitIfElse(b,
                      ((word >> index % kWordBits & 1) != 0) &
                          (at.row < tile.end.row) &
                          (at.column < tile.end.column),
                      replace, [&] { return SmallVector<Value>(now); });
  };
  return emitLoop(b, Int(b, 0), Int(b, count), 1, accumulators, visit);
}

SmallVector<Value>
Launch::repair(const TileCoord &tile, ValueRange accumulators,
               function_ref<BasicCoord<Int>(Int)> locate) const {
  SmallVector<Value> values(accumulators);
  if (problem.arithmetic.terms > 1)
    for (Value &value : values)
      value = Real(b, value) * (1 / (kTermScale * kTermScale));
  return emitIfElse(
      b, mayHoldNonFinite(b, values),
      [&] { return replaceNonFinite(*this, tile, values, locate); },
      [&] { return values; });
}
