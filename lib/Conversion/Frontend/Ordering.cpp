//===- Ordering.cpp - Comparators as keys ---------------------------------===//

#include "Builder/Scalars.h"
#include "Conversion/Frontend/Sorting.h"
#include "Dialect/Frontend/Frontend.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

namespace {
/// Tests whether two values are the same function, of `left` and of `right`.
struct Mirror {
  bool holds(Value x, Value y) {
    Block *block = left.getOwner();
    if (x.getParentBlock() != block || y.getParentBlock() != block)
      return x == y;
    Operation *one = x.getDefiningOp(), *other = y.getDefiningOp();
    if (!one || !other)
      return x == left && y == right;
    if (proven.contains({x, y}))
      return true;
    return one->getNumResults() == 1 && one->getNumRegions() == 0 &&
           OperationEquivalence::isEquivalentTo(
               one, other, OperationEquivalence::ignoreValueEquivalence,
               nullptr, OperationEquivalence::IgnoreLocations) &&
           llvm::equal(one->getOperands(), other->getOperands(),
                       [&](Value p, Value q) { return holds(p, q); }) &&
           proven.insert({x, y}).second;
  }

  BlockArgument left, right;
  DenseSet<std::pair<Value, Value>> proven = {};
};
} // namespace

/// Maps a number to an unsigned integer of whole bytes that has the same order.
/// The zeros are equal. A NaN is greater than every number, as in PyTorch,
/// unless it is negative and `nanHasSign`, as in JAX.
static Int emitKey(ImplicitLocOpBuilder &b, Value number, bool isSigned,
                   bool nanHasSign) {
  if (number.getType().isIndex())
    number = Int::fromIndex(b, number);
  unsigned width = number.getType().getIntOrFloatBitWidth();
  Int bits(b, emitBitcast(b, number, b.getIntegerType(width)));
  Int sign = bits.like(1) << (width - 1);
  if (number.getType().isInteger())
    return (isSigned ? bits ^ sign : bits)
        .cast(llvm::bit_ceil(std::max(width, 8U)));
  Int key = (sign < bits).select(bits.like(0) - bits, bits | sign);
  if (nanHasSign)
    return key;
  Int isNaN(
      b, arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, number, number));
  return isNaN.select(bits.like(-1), key);
}

/// The name of the predicate of a comparison, such as "slt".
static StringRef getPredicateName(Operation *op) {
  if (auto real = dyn_cast_if_present<arith::CmpFOp>(op))
    return stringifyEnum(real.getPredicate());
  if (auto whole = dyn_cast_if_present<arith::CmpIOp>(op))
    return stringifyEnum(whole.getPredicate());
  return "";
}

static std::optional<Ordering> matchKey(Block &comparator) {
  Operation *comparison = comparator.back().getOperand(0).getDefiningOp();
  StringRef predicate = getPredicateName(comparison);
  bool isLess = predicate.ends_with("lt") || predicate.ends_with("le");
  if ((!isLess && !predicate.ends_with("gt") && !predicate.ends_with("ge")) ||
      comparison->getBlock() != &comparator || !isScalarOp(comparison) ||
      !llvm::all_of(llvm::drop_end(comparator),
                    [](Operation &op) { return isMemoryEffectFree(&op); }))
    return std::nullopt;
  Value key = comparison->getOperand(0);
  bool isIree = !isFromTorch(comparator.getParentOp());
  for (BlockArgument left : comparator.getArguments()) {
    unsigned number = left.getArgNumber();
    if (isa<ComplexType>(left.getType()) ||
        !Mirror{left, comparator.getArgument(number ^ 1)}.holds(
            key, comparison->getOperand(1)))
      continue;
    bool ascends = isLess == (number % 2 == 0);
    auto emit = [=](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
      IRMapping values;
      values.map(left, elements[0]);
      return emitKey(b, cloneComputation(b, left.getOwner(), key, values),
                     predicate.starts_with("s"), isIree) ^
             (ascends ? 0 : -1);
    };
    return Ordering{{number / 2}, /*isKey=*/true, emit};
  }
  return std::nullopt;
}

Ordering Ordering::read(Block &comparator) {
  if (std::optional<Ordering> order = matchKey(comparator))
    return *order;
  auto compared = llvm::filter_to_vector(
      llvm::seq(comparator.getNumArguments() / 2), [&](unsigned array) {
        return array == 0 || !comparator.getArgument(2 * array).use_empty() ||
               !comparator.getArgument(2 * array + 1).use_empty();
      });
  auto emit = [=, &comparator](ImplicitLocOpBuilder &b, ValueRange elements) {
    SmallVector<Value> arguments(comparator.getArguments());
    for (auto [index, array] : llvm::enumerate(compared)) {
      arguments[2 * size_t(array)] = elements[index];
      arguments[2 * size_t(array) + 1] = elements[compared.size() + index];
    }
    return inlineScalars(b, comparator, arguments)[0];
  };
  return {compared, /*isKey=*/false, emit};
}

Ordering Ordering::ascending(unsigned bits) {
  return {{0},
          /*isKey=*/true,
          [=](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
            return Int(b, elements[0]).cast(llvm::alignTo(bits, 8));
          }};
}
