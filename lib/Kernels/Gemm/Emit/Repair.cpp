//===- Repair.cpp - Sums that a fast path cannot give ---------------------===//

#include "Kernels/Gemm/Emit/Repair.h"

#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Convolution.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

bool tensorcore::needsRepair(ContractionOp op, const Problem &problem) {
  if (problem.arithmetic.pieces > 1)
    return true;
  std::optional<Convolution> conv = Convolution::get(op);
  return conv && !op.getAccumulatorType().isInteger() &&
         (conv->getFilterSupport() ||
          (conv->skipsPadding() &&
           problem[problem.getOwn(Operand::A)].windowed));
}

namespace {
/// An element of A or of B as the op was given it.
struct StoredFactor {
  Value array;
  /// They are moved inside the array.
  SmallVector<Value> indices;
  Int inside;
};
} // namespace

/// `side` is the row of A, or the column of B.
static StoredFactor findStored(const Product &product, Operand operand,
                               ArrayRef<Int> entry, Int side, Int k) {
  ImplicitLocOpBuilder &b = product.b;
  BasicCoord<Int> at{side, k};
  StoredFactor factor{
      product.sources[int(operand)],
      product.getIndices(operand, entry,
                         product.problem[operand].kMajor ? at : at.transpose()),
      Int(b, 1, /*bits=*/1)};
  for (auto [index, last] :
       llvm::zip_equal(factor.indices, product.lastIndices.at(factor.array))) {
    factor.inside = factor.inside & (Int(b, index) <= last.cast(32));
    index = Int(b, index).min(last.cast(32)).cast(64);
  }
  return factor;
}

/// The sum at `at`, of the op's own terms alone.
static Value addTerms(const Product &product, ArrayRef<Int> entry,
                      BasicCoord<Int> at) {
  ImplicitLocOpBuilder &b = product.b;
  ContractionOp op = product.op;
  Real zero(b, emitZero(b, op.getAccumulatorType()));
  auto read = [&](const StoredFactor &factor) {
    Value element = tile::GetOp::create(b, getElementTypeOrSelf(factor.array),
                                        factor.array, factor.indices)
                        .getResult(0);
    return zero.unless(factor.inside,
                       Real(b, widenOperand(b, element, op.getMmaType(element),
                                            op.getAccumulatorType())));
  };
  // A NaN stays one, so data that is all NaN costs a term for each sum.
  auto goesOn = [&](ValueRange state) {
    return (Int(b, state[0]) < product.k) & (Real(b, state[1]).isNaN() == 0);
  };
  auto addOne = [&](ValueRange state) -> SmallVector<Value> {
    Int k(b, state[0]);
    Real sum(b, state[1]);
    StoredFactor left = findStored(product, Operand::A, entry, at.row, k),
                 right = findStored(product, Operand::B, entry, at.column, k);
    Int counts = product.schedule.swap
                     ? product.hasTerm(entry, at.row, k, right.inside)
                     : product.hasTerm(entry, at.column, k, left.inside);
    Real first = read(left);
    return {k + 1, sum.unless(counts, first.fma(read(right), sum))};
  };
  return emitWhile(b, {Int(b, 0), zero}, goesOn, addOne)[1];
}

static Int isNotFinite(Real x) { return (x.abs() < HUGE_VAL) == 0; }

/// True if one of `sums` is not finite, and also for some that are only huge.
/// An instruction takes in two sums.
static Int mayHoldNonFinite(ImplicitLocOpBuilder &b, ArrayRef<Value> sums) {
  constexpr size_t kChains = 4;
  SmallVector<Real, kChains> chains;
  for (size_t first = 0; first < sums.size(); first += 2) {
    Real x(b, sums[first]), y(b, sums[std::min(first + 1, sums.size() - 1)]);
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

/// Registers have no index, so a loop finds the sums to replace by a bit for
/// each, and puts a new one in its place with a select for each.
static SmallVector<Value>
replaceNonFinite(const Product &product, const Place &tile,
                 ArrayRef<Value> sums,
                 function_ref<BasicCoord<Int>(Int)> locate) {
  constexpr int64_t kWordBits = 32;
  ImplicitLocOpBuilder &b = product.b;
  auto count = int64_t(sums.size());
  SmallVector<Int> words(llvm::divideCeil(count, kWordBits), Int(b, 0));
  for (int64_t index : llvm::seq(count))
    words[index / kWordBits] =
        words[index / kWordBits] |
        (isNotFinite({b, sums[index]}).cast(kWordBits) << index % kWordBits);

  auto visit = [&](Int index, ValueRange now) {
    Int word = words[0];
    for (auto [number, other] : llvm::drop_begin(llvm::enumerate(words)))
      word = (index / kWordBits == int64_t(number)).select(other, word);
    BasicCoord<Int> at = tile.origin + locate(index);
    auto replace = [&] {
      Value sum = addTerms(product, tile.entry, at);
      return llvm::map_to_vector(llvm::seq(count), [&](int64_t own) -> Value {
        return arith::SelectOp::create(b, index == own, sum, now[own]);
      });
    };
    return emitIfElse(b,
                      ((word >> index % kWordBits & 1) != 0) &
                          (at.row < tile.end.row) &
                          (at.column < tile.end.column),
                      replace, [&] { return SmallVector<Value>(now); });
  };
  return emitLoop(b, Int(b, 0), Int(b, count), 1, sums, visit);
}

SmallVector<Value>
tensorcore::repairSums(const Product &product, const Place &tile,
                       ValueRange accumulated,
                       function_ref<BasicCoord<Int>(Int)> locate) {
  ImplicitLocOpBuilder &b = product.b;
  SmallVector<Value> sums(accumulated);
  if (product.problem.arithmetic.pieces > 1)
    for (Value &sum : sums)
      sum = Real(b, sum) *
            (1 / (Arithmetic::kPieceScale * Arithmetic::kPieceScale));
  return emitIfElse(
      b, mayHoldNonFinite(b, sums),
      [&] { return replaceNonFinite(product, tile, sums, locate); },
      [&] { return sums; });
}
