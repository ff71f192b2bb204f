//===- Checker.cpp - Compares results with the reference ------------------===//

#include "tensorcore/Check/Checker.h"

#include "Reference.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

/// A tile is sampled on a grid of at least this many cells each way.
static constexpr int64_t kMinCellsPerSide = 4;

namespace {
/// Where an operand lies in an argument. Elements of a row are adjacent.
struct OperandView {
  explicit OperandView(Value operand) {
    auto type = cast<MemRefType>(operand.getType());
    ViewOrigin origin = getViewOrigin(operand);
    argument = cast<BlockArgument>(origin.buffer).getArgNumber();
    start = origin.offset;
    shape = {type.getDimSize(0), type.getDimSize(1)};
    stride = type.getStridesAndOffset().first[0];
  }

  int64_t getOffset(Coord at) const {
    return start + at.row * stride + at.column;
  }

  /// Adds the view's offsets to `set`, and returns whether any was in it.
  bool addTo(std::vector<bool> &set) const {
    set.resize(
        std::max<size_t>(set.size(), getOffset({shape.row - 1, shape.column})));
    bool overlaps = false;
    for (int64_t row = 0; row < shape.row; ++row) {
      auto begin = set.begin() + getOffset({row, 0});
      auto end = begin + shape.column;
      overlaps = overlaps || std::find(begin, end, true) != end;
      std::fill(begin, end, true);
    }
    return overlaps;
  }

  unsigned argument;
  int64_t start, stride;
  Coord shape;
};

struct Comparison {
  Coord at{0, 0};
  double got = 0, want = 0, bound = 0;
  /// The error over its bound.
  double ratio = 0;
};

struct Tally {
  int64_t checked = 0, wrong = 0;
  Comparison worst;

  void add(const Tally &other) {
    checked += other.checked;
    wrong += other.wrong;
    if (other.worst.ratio > worst.ratio)
      worst = other.worst;
  }
};

class ProductChecker {
public:
  ProductChecker(GemmOp op, const Reference &reference,
                 ArrayRef<HostArray> arrays)
      : reference(reference), view(op.getC()), result(arrays[view.argument]),
        a(getStart(op.getA(), arrays)), b(getStart(op.getB(), arrays)),
        k(ContractionOp(op).getK()) {}

  Tally run(Coord tile, uint64_t seed, int64_t budget) const;

private:
  static const void *getStart(Value operand, ArrayRef<HostArray> arrays) {
    OperandView view(operand);
    return arrays[view.argument].getAddress(view.start);
  }
  Comparison compare(Coord at) const;
  SmallVector<int64_t> pickPoints(Coord origin, Coord size, int64_t count,
                                  uint64_t seed) const;

  const Reference &reference;
  OperandView view;
  const HostArray &result;
  const void *a, *b;
  int64_t k;
};
} // namespace

Comparison ProductChecker::compare(Coord at) const {
  double got = result.get(view.getOffset(at));
  Reference::Element element = reference.evaluate(a, b, at);
  double want = element.value;
  if (!std::isfinite(want)) {
    bool same = std::isnan(want) ? std::isnan(got) : got == want;
    return {at, got, want, 0, same ? 0 : HUGE_VAL};
  }

  // Errors of rounding to nearest walk at random. Tensor cores round toward
  // zero, which adds a drift that follows the partial sums.
  double summing =
      0x1p-23 * (0.5 * std::sqrt(double(k)) * element.termMagnitudes +
                 0.25 * element.sumMagnitudes);
  const FloatFormat &format = result.getFormat();
  double bound = format.getHalfUlp(want) + summing;
  if (std::isfinite(got))
    return {at, got, want, bound, std::abs(got - want) / bound};
  bool overflows = std::isinf(got) && (got < 0 ? -want : want) + summing >=
                                          format.getOverflowThreshold();
  return {at, got, want, bound, overflows ? 0 : HUGE_VAL};
}

/// Returns row-major indices into the tile: all of them if `count` allows, and
/// else its corners, a point in each cell of a grid, and any first element that
/// was never written.
SmallVector<int64_t> ProductChecker::pickPoints(Coord origin, Coord size,
                                                int64_t count,
                                                uint64_t seed) const {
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

  for (int64_t row = 0, found = 0; row < size.row && !found; ++row) {
    int64_t start = view.getOffset({origin.row + row, origin.column});
    for (int64_t column = 0; column < size.column && !found; ++column)
      if ((found = result.isUnwritten(start + column)))
        points.push_back(row * size.column + column);
  }
  llvm::sort(points);
  points.erase(llvm::unique(points), points.end());
  return points;
}

Tally ProductChecker::run(Coord tile, uint64_t seed, int64_t budget) const {
  Coord shape = view.shape;
  int64_t across = llvm::divideCeil(shape.column, tile.column);
  int64_t tiles = llvm::divideCeil(shape.row, tile.row) * across;
  int64_t count =
      shape.row * shape.column <= budget / k
          ? tile.row * tile.column
          : std::max(budget / k / tiles, kMinCellsPerSide * kMinCellsPerSide);

  std::vector<Tally> tallies(tiles);
  llvm::parallelFor(0, tiles, [&](int64_t index) {
    Coord origin{index / across * tile.row, index % across * tile.column};
    Coord size{std::min(tile.row, shape.row - origin.row),
               std::min(tile.column, shape.column - origin.column)};
    Tally tally;
    for (int64_t point :
         pickPoints(origin, size, count, getRandomBits(seed, index))) {
      Comparison comparison = compare({origin.row + point / size.column,
                                       origin.column + point % size.column});
      tally.add({1, comparison.ratio > 1, comparison});
    }
    tallies[index] = tally;
  });
  Tally total;
  for (const Tally &tally : tallies)
    total.add(tally);
  return total;
}

static std::string formatPlace(Operation *op) {
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return op->getName().getStringRef().str();
  return llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(),
                       place.getLine(), place.getColumn());
}

/// The first offset that differs, though no op writes it.
static std::optional<int64_t> findStrayWrite(const HostArray &before,
                                             const HostArray &after,
                                             const std::vector<bool> &written) {
  if (before.getBytes() == after.getBytes())
    return std::nullopt;
  for (size_t offset = 0, span = before.getSpan(); offset < span; ++offset)
    if ((offset >= written.size() || !written[offset]) &&
        before.getBits(offset) != after.getBits(offset))
      return offset;
  return std::nullopt;
}

llvm::Expected<Checker> Checker::create(func::FuncOp function) {
  Checker checker;
  checker.ops = llvm::to_vector(function.getOps<GemmOp>());
  checker.written.resize(function.getNumArguments());
  for (GemmOp op : checker.ops) {
    OperandView result(op.getC());
    result.addTo(checker.written[result.argument]);
  }

  SmallVector<std::vector<bool>> used(function.getNumArguments());
  for (GemmOp op : checker.ops) {
    for (Value input : {op.getA(), op.getB()})
      if (OperandView view(input); !checker.written[view.argument].empty())
        view.addTo(used[view.argument]);
    if (OperandView view(op.getC()); view.addTo(used[view.argument]))
      return llvm::createStringError(
          formatPlace(op) +
          ": cannot check this function: the op overwrites what an earlier op "
          "read or wrote; give it a buffer of its own");
  }
  return checker;
}

llvm::Expected<CheckResult> Checker::check(ArrayRef<HostArray> before,
                                           ArrayRef<HostArray> after,
                                           uint64_t seed,
                                           int64_t budget) const {
  CheckResult result;
  for (GemmOp op : ops) {
    llvm::Expected<Reference> reference = Reference::compile(op);
    if (!reference)
      return reference.takeError();
    ArrayRef<int64_t> tile = op.getScheduleAttr().getTile();
    Tally tally = ProductChecker(op, *reference, after)
                      .run({tile[0], tile[1]}, seed, budget);
    const Comparison &worst = tally.worst;
    result.checked += tally.checked;
    result.elements += ContractionOp(op).getM() * ContractionOp(op).getN();
    result.worst = std::max(result.worst, worst.ratio);
    if (!tally.wrong)
      continue;
    llvm::raw_string_ostream(result.failures.emplace_back())
        << formatPlace(op) << ": " << tally.wrong << " of " << tally.checked
        << " checked elements are wrong; the worst is [" << worst.at.row << ", "
        << worst.at.column << "]: "
        << llvm::format("got %.9g, want %.9g, bound %.3g", worst.got,
                        worst.want, worst.bound);
  }
  for (auto [index, old, now, mask] : llvm::enumerate(before, after, written))
    if (std::optional<int64_t> offset = findStrayWrite(old, now, mask))
      result.failures.push_back(llvm::formatv(
          "argument {0} changed {1} elements from its start, where no op "
          "writes",
          index, *offset));
  return result;
}
