//===- Comparison.cpp - Comparing one result with its reference -----------===//

#include "Check/Comparison.h"
#include "llvm/Support/Parallel.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

/// The last two dimensions are cut into square blocks. Each block is sampled on
/// a grid with a minimum number of cells per side.
static constexpr int64_t kBlockSide = 128, kMinCellsPerSide = 4;

static double getRatio(Comparison &c, double slack, const FloatFormat *format) {
  if (std::isinf(slack) || c.got == c.want ||
      (std::isnan(c.got) && std::isnan(c.want)))
    return 0;
  if (!std::isfinite(c.want) || (!format && slack == 0))
    return HUGE_VAL;
  c.bound = (format ? format->getHalfUlp(c.want) : 0) + slack;
  if (std::isfinite(c.got))
    return std::abs(c.got - c.want) / c.bound;
  bool overflows =
      std::isinf(c.got) &&
      (c.got < 0 ? -c.want : c.want) + slack >= format->getOverflowThreshold();
  return overflows ? 0 : HUGE_VAL;
}

/// Returns row-major indices into a block. If `count` does not cover the block,
/// they are its corners, one point in each cell of a grid, and its first
/// unwritten element, if any.
static SmallVector<int64_t> pickPoints(Coord size, int64_t count, uint64_t seed,
                                       function_ref<bool(Coord)> isUnwritten) {
  int64_t area = size.row * size.column;
  if (count >= area)
    return llvm::to_vector(llvm::seq(area));
  SmallVector<int64_t> points{0, size.column - 1, area - size.column, area - 1};
  int64_t rows = std::clamp<int64_t>(std::sqrt(count),
                                     llvm::divideCeilSigned(count, size.column),
                                     std::max(count, size.row));
  rows = std::min(rows, size.row);
  int64_t columns = std::min(llvm::divideCeilSigned(count, rows), size.column);
  uint64_t draws = 0;
  auto draw = [&](int64_t cell, int64_t cells, int64_t extent) -> int64_t {
    int64_t begin = cell * extent / cells, end = (cell + 1) * extent / cells;
    return begin + getRandomBits(seed, draws++) % (end - begin);
  };
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column) {
      int64_t start = draw(row, rows, size.row) * size.column;
      points.push_back(start + draw(column, columns, size.column));
    }
  for (int64_t row = 0, found = 0; row < size.row && !found; ++row)
    for (int64_t column = 0; column < size.column && !found; ++column)
      if ((found = isUnwritten({row, column})))
        points.push_back(row * size.column + column);
  llvm::sort(points);
  points.erase(llvm::unique(points), points.end());
  return points;
}

Tally tensorcore::compareResult(const Reference &reference,
                                ArrayRef<Probe::Operand> operands,
                                const HostArray &result, int64_t count,
                                uint64_t seed, KnownPoints *known) {
  // Scalars and vectors are matrices of one row.
  ArrayLayout layout = result.getLayout();
  size_t added = 2 - std::min<size_t>(2, layout.shape.size());
  layout.shape.insert(layout.shape.begin(), added, 1);
  layout.strides.insert(layout.strides.begin(), added, 0);
  SmallVector<int64_t> grid = layout.shape;
  for (int64_t &size : MutableArrayRef(grid).take_back(2))
    size = llvm::divideCeilSigned(size, kBlockSide);
  int64_t blocks = llvm::product_of(grid);
  int64_t perBlock =
      count >= layout.getElementCount()
          ? count
          : std::max(count / blocks, kMinCellsPerSide * kMinCellsPerSide);

  if (known)
    known->resize(blocks);
  auto expect = [&](int64_t block, int64_t point, ArrayRef<int64_t> at) {
    if (!known)
      return reference.evaluate(operands, at);
    auto [found, isNew] = (*known)[block].try_emplace(point);
    if (isNew)
      found->second = reference.evaluate(operands, at);
    return found->second;
  };

  auto compareBlock = [&](int64_t index) {
    SmallVector<int64_t, 5> origin(grid.size());
    int64_t start = 0, rest = index;
    for (size_t dim : llvm::reverse(llvm::seq(grid.size()))) {
      origin[dim] = rest % grid[dim] * (dim + 2 < grid.size() ? 1 : kBlockSide);
      rest /= grid[dim];
      start += origin[dim] * layout.strides[dim];
    }
    auto getOffset = [&](Coord at) {
      return start + at.row * layout.strides.end()[-2] +
             at.column * layout.strides.back();
    };
    Coord size{std::min(kBlockSide, layout.shape.end()[-2] - origin.end()[-2]),
               std::min(kBlockSide, layout.shape.back() - origin.back())};
    Tally tally;
    for (int64_t point :
         pickPoints(size, perBlock, getRandomBits(seed, index), [&](Coord at) {
           return result.isUnwritten(getOffset(at));
         })) {
      Coord at{point / size.column, point % size.column};
      Comparison c{origin, result.get(getOffset(at))};
      c.at.end()[-2] += at.row;
      c.at.back() += at.column;
      c.at.erase(c.at.begin(), c.at.begin() + added);
      Reference::Expectation expected = expect(index, point, c.at);
      c.want = expected.value;
      c.ratio = getRatio(c, expected.slack, result.getFormat());
      if (!result.getFormat() && layout.type.bits == 64 &&
          expected.slack == 0 &&
          uint32_t(result.getBits(getOffset(at))) != expected.lowBits)
        c.ratio = HUGE_VAL;
      tally.add({1, c.ratio > 1, c});
    }
    return tally;
  };
  auto indices = llvm::seq(blocks);
  return llvm::parallelTransformReduce(
      indices.begin(), indices.end(), Tally(),
      [](Tally total, const Tally &more) {
        total.add(more);
        return total;
      },
      compareBlock);
}
