//===- RandomArguments.cpp - Contents that a function accepts -------------===//

#include "tensorcore/Check/RandomArguments.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tensorcore/Hardware/Sparsity.h"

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

/// Cuts `rows` at random. Of three or more groups, some are empty.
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

/// The first is whole, so that a batch of one is timed on all of its work.
static void drawLengths(HostArray &lengths, int64_t most, uint64_t seed) {
  lengths.getLayout().walk([&](int64_t offset) {
    lengths.setBits(offset,
                    offset ? getRandomBits(seed, offset) % (most + 1) : most);
  });
}

/// Most words are no choice of two places in each group.
static void drawPositions(HostArray &positions, uint64_t seed) {
  positions.getLayout().walk([&](int64_t offset) {
    uint64_t random = getRandomBits(seed, offset), word = 0;
    for (int nibble = 0; nibble < 8; ++nibble, random /= 6)
      word = word << 4 | (std::array{4, 8, 9, 12, 13, 14}[random % 6] ^
                          sparsity::kFirstTwo);
    positions.setBits(offset, word);
  });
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
  for (Operation *user : argument.getUsers()) {
    if (auto gemm = dyn_cast<GemmOp>(user);
        gemm &&
        (gemm.getSparseA() == argument || gemm.getSparseB() == argument))
      drawPositions(array, getRandomBits(seed, index));
    if (auto product = dyn_cast<GroupedGemmOp>(user);
        product && !array.getFormat() && product.getGroups() == argument)
      if (int64_t rows = findSize({product.getA(), 0});
          ShapedType::isStatic(rows))
        drawGroups(array, rows, getRandomBits(seed, index));
    if (auto op = dyn_cast<AttentionOp>(user);
        op &&
        (op.getQueryLengths() == argument || op.getKeyLengths() == argument))
      if (int64_t most = findSize(
              {op.getKeyLengths() == argument ? op.getKey() : op.getQuery(),
               2});
          ShapedType::isStatic(most))
        drawLengths(array, most, getRandomBits(seed, index));
  }
}
