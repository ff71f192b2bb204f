//===- RandomArguments.cpp - Valid random arguments -----------------------===//

#include "Check/RandomArguments.h"

#include "Analysis/Aliases.h"
#include "Hardware/Sparsity.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;

OperandDim tensorcore::getSizeOrigin(OperandDim at) {
  if (auto view = at.array.getDefiningOp<memref::CastOp>())
    return getSizeOrigin({view.getSource(), at.dim});
  auto alloc = at.array.getDefiningOp<memref::AllocOp>();
  auto size = alloc ? dyn_cast<Value>(alloc.getMixedSizes()[at.dim]) : Value();
  if (auto dim = size ? size.getDefiningOp<memref::DimOp>() : nullptr)
    if (std::optional<int64_t> index = dim.getConstantIndex())
      return getSizeOrigin({dim.getSource(), *index});
  return at;
}

/// Splits `rows` into groups at random. With three or more groups, some are
/// empty.
static void drawGroups(HostArray &groups, int64_t rows, uint64_t seed) {
  int64_t count = groups.getLayout().getElementCount();
  SmallVector<int64_t> ends;
  for (int64_t group : llvm::seq(count))
    ends.push_back(group + 1 == count ? rows
                   : group % 4 == 1
                       ? ends.back()
                       : int64_t(getRandomBits(seed, group) % (rows + 1)));
  llvm::sort(ends);
  std::adjacent_difference(ends.begin(), ends.end(), ends.begin());
  const int64_t *size = ends.begin();
  groups.getLayout().walk(
      [&](int64_t offset) { groups.setBits(offset, *size++); });
}

/// Draws sequence lengths. The first is the maximum, so that a batch of one is
/// timed on all of its work.
static void drawLengths(HostArray &lengths, int64_t max, uint64_t seed) {
  lengths.getLayout().walk([&](int64_t offset) {
    lengths.setBits(offset,
                    offset ? getRandomBits(seed, offset) % (max + 1) : max);
  });
}

/// Draws offsets that divide all of `rows`, at random unless they are `even`.
static void drawOffsets(HostArray &offsets, int64_t rows, bool even,
                        uint64_t seed) {
  int64_t parts = offsets.getLayout().getElementCount() - 1;
  SmallVector<int64_t> starts{0};
  for (int64_t part : llvm::seq<int64_t>(1, parts + 1))
    starts.push_back(even || part == parts
                         ? rows * part / parts
                         : int64_t(getRandomBits(seed, part) % (rows + 1)));
  llvm::sort(starts);
  const int64_t *start = starts.begin();
  offsets.getLayout().walk(
      [&](int64_t offset) { offsets.setBits(offset, *start++); });
}

static void drawIndices(HostArray &indices, int64_t bound, uint64_t seed) {
  indices.getLayout().walk([&](int64_t offset) {
    indices.setBits(offset,
                    getRandomBits(seed, offset) % std::max<int64_t>(1, bound));
  });
}

/// Draws valid 2:4 metadata. Most random words do not select two elements in
/// each group of four.
static void drawSparsityMetadata(HostArray &metadata, uint64_t seed) {
  metadata.getLayout().walk([&](int64_t offset) {
    uint64_t random = getRandomBits(seed, offset), word = 0;
    for (int nibble = 0; nibble < 8; ++nibble, random /= 6)
      word = word << 4 | (std::array{4, 8, 9, 12, 13, 14}[random % 6] ^
                          sparsity::kFirstTwo);
    metadata.setBits(offset, word);
  });
}

/// Returns a bound on the integers in `array` that keeps the loads that they
/// index in bounds, and satisfies the assertions that compare them with a
/// constant. Returns `INT64_MAX` if they need no bound.
static int64_t findBound(Value array,
                         function_ref<int64_t(OperandDim)> findSize) {
  int64_t bound = INT64_MAX;
  // `reached` holds the arrays and the scalars that the integers flow to.
  SetVector<Value> reached = getAliases(array);
  auto reach = [&](Value value) {
    if (!getElementTypeOrSelf(value).isIntOrIndex())
      return;
    if (isa<MemRefType>(value.getType()))
      reached.insert_range(getAliases(value));
    else if (!value.getType().isInteger(1))
      reached.insert(value);
  };
  auto follow = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    unsigned index = use.getOperandNumber();
    auto comparison = dyn_cast<arith::CmpIOp>(user);
    auto structured = dyn_cast<linalg::LinalgOp>(user);
    APInt limit;
    if (auto load = dyn_cast<memref::LoadOp>(user); load && index > 0) {
      if (int64_t size = findSize({load.getMemRef(), index - 1}); size > 0)
        bound = std::min(bound, size);
    } else if (comparison &&
               matchPattern(comparison.getRhs(), m_ConstantInt(&limit))) {
      using arith::CmpIPredicate;
      if (llvm::is_contained({CmpIPredicate::ult, CmpIPredicate::ule,
                              CmpIPredicate::slt, CmpIPredicate::sle},
                             comparison.getPredicate()) &&
          llvm::any_of(user->getUsers(), llvm::IsaPred<cf::AssertOp>) &&
          limit.isStrictlyPositive())
        bound = std::min(bound, int64_t(limit.getLimitedValue(INT32_MAX)));
    } else if (structured && structured.isDpsInput(&use)) {
      reach(structured.getMatchingBlockArgument(&use));
    } else if (auto contraction = dyn_cast<ContractionOp>(user)) {
      for (auto [number, extra] : llvm::enumerate(contraction.getExtras()))
        if (extra == use.get())
          reach(contraction.getEpilogue().getArgument(
              contraction.getRhsOperands().size() + number));
    } else if (isa<linalg::YieldOp>(user)) {
      reach(cast<linalg::LinalgOp>(user->getParentOp()).getDpsInits()[index]);
    } else if (isa<arith::ArithDialect>(user->getDialect()) ||
               isa<memref::LoadOp>(user)) {
      llvm::for_each(user->getResults(), reach);
    }
  };
  // Following a use may reach more values.
  size_t next = 0;
  while (next < reached.size())
    llvm::for_each(Value(reached[next++]).getUses(), follow);
  return bound;
}

void tensorcore::drawArgument(func::FuncOp function,
                              ArrayRef<ArrayLayout> layouts, size_t index,
                              HostArray &array, uint64_t seed) {
  array.fillRandom(seed, index);
  Value argument = function.getArgument(index);
  auto findSize = [&](OperandDim dim) {
    dim = getSizeOrigin(dim);
    auto owner = dyn_cast<BlockArgument>(dim.array);
    return owner ? layouts[owner.getArgNumber()].shape[dim.dim] : dim.getSize();
  };
  if (getElementTypeOrSelf(argument).isInteger() && !layouts[index].scalar &&
      !getElementTypeOrSelf(argument).isInteger(1))
    if (int64_t bound = findBound(argument, findSize); bound != INT64_MAX)
      drawIndices(array,
                  std::min(bound, llvm::maxIntN(layouts[index].type.bits)),
                  getRandomBits(seed, index));
  for (Operation *user : argument.getUsers()) {
    auto op = dyn_cast<ScheduledOp>(user);
    auto [kind, limit, factor] =
        op ? op.getContents(argument) : OperandContents();
    uint64_t key = getRandomBits(seed, index);
    if (kind == OperandContents::SparsityMetadata)
      drawSparsityMetadata(array, key);
    if (!limit.array || ShapedType::isDynamic(findSize(limit)))
      continue;
    int64_t size = findSize(limit) * factor,
            count = std::max<int64_t>(1, array.getLayout().getElementCount());
    if (kind == OperandContents::Lengths ||
        kind == OperandContents::PartLengths)
      drawLengths(array, kind == OperandContents::Lengths ? size : size / count,
                  key);
    else if (kind == OperandContents::Indices)
      drawIndices(array, size, key);
    else if (kind != OperandContents::GroupSizes)
      drawOffsets(array, size, kind == OperandContents::EvenOffsets, key);
    else if (!array.getFormat())
      drawGroups(array, size, key);
  }
}
