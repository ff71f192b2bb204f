//===- Problem.cpp - A product as the search sees it ----------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

ViewOrigin tensorcore::getViewOrigin(Value view) {
  auto offset = SaturatedInteger::wrap(0);
  while (isa_and_nonnull<memref::SubViewOp, memref::CastOp,
                         memref::CollapseShapeOp, memref::ExpandShapeOp,
                         memref::TransposeOp>(view.getDefiningOp())) {
    if (auto subview = view.getDefiningOp<memref::SubViewOp>())
      for (auto [index, stride] :
           llvm::zip_equal(subview.getStaticOffsets(),
                           subview.getSourceType().getStridesAndOffset().first))
        offset = offset +
                 SaturatedInteger::wrap(index) * SaturatedInteger::wrap(stride);
    view = view.getDefiningOp()->getOperand(0);
  }
  return {view, offset.asInteger()};
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

/// A tensor will be a row-major buffer.
static MemRefType getBufferType(Value array) {
  auto type = cast<ShapedType>(array.getType());
  if (auto memref = dyn_cast<MemRefType>(type))
    return memref;
  return MemRefType::get(type.getShape(), type.getElementType());
}

namespace {
/// What is static of an operand, with its rows along either of its last two
/// dimensions. What is dynamic is taken to turn out well.
struct Rows {
  Rows(Value array, bool transposed)
      : sizes(getBufferType(array).getShape()),
        strides(getBufferType(array).getStridesAndOffset().first),
        offset(getViewOrigin(array).offset),
        width(kVectorBytes * 8 /
              getBufferType(array).getElementTypeBitWidth()) {
    if (transposed) {
      std::swap(sizes.back(), sizes.end()[-2]);
      std::swap(strides.back(), strides.end()[-2]);
    }
  }

  bool isWholeVectors(int64_t elements) const {
    return ShapedType::isDynamic(elements) || elements % width == 0;
  }

  bool areContiguous() const {
    return sizes.back() == 1 || strides.back() == 1 ||
           ShapedType::isDynamic(strides.back());
  }

  bool areAligned() const {
    for (auto [size, stride] : llvm::zip(llvm::drop_end(sizes), strides))
      if (size != 1 && !isWholeVectors(stride))
        return false;
    return areContiguous() && isWholeVectors(offset);
  }

  SmallVector<int64_t> sizes, strides;
  int64_t offset, width;
};
} // namespace

static Matrix describeFactor(Value array, bool kIsLast, bool mayTranspose) {
  Rows plain(array, false), flipped(array, true);
  bool transposed =
      mayTranspose && flipped.strides.back() == 1 &&
      (!plain.areContiguous() || (!plain.areAligned() && flipped.areAligned()));
  const Rows &rows = transposed ? flipped : plain;
  Matrix matrix{*getHardwareType(getElementTypeOrSelf(array)), transposed,
                kIsLast != transposed, rows.areAligned()};
  matrix.shared = llvm::all_of(llvm::drop_end(plain.sizes, 2),
                               [](int64_t size) { return size == 1; });
  if (int64_t pitch = rows.strides.end()[-2];
      matrix.aligned && ShapedType::isStatic(pitch))
    matrix.rowAlignment =
        std::gcd(kLineBytes, pitch * getByteWidth(matrix.type));
  return matrix;
}

static Matrix describeResult(Value array, bool transposed) {
  Rows rows(array, transposed);
  Matrix matrix{*getHardwareType(getElementTypeOrSelf(array)), transposed};
  matrix.contiguous = rows.strides.back() == 1;
  // TMA writes whole 16-byte chunks, also past the end of a ragged row.
  matrix.aligned = rows.areAligned() &&
                   rows.isWholeVectors(rows.sizes.back()) &&
                   (!transposed || matrix.contiguous);
  return matrix;
}

/// A layer applied to a batch of sequences is one tall product, whose tiles are
/// full however short the sequences are.
static bool canFoldBatch(ContractionOp op, const Matrix &b) {
  MemRefType a = getBufferType(op.getA()), c = getBufferType(op.getC());
  int64_t rank = c.getRank();
  if (rank == 2 || a.getRank() != rank || !b.shared || op.getTransposeA())
    return false;
  for (int64_t dim : llvm::seq(rank - 2))
    if (a.getDimSize(dim) == 1 && c.getDimSize(dim) != 1)
      return false;
  SmallVector<SmallVector<OperandDim>> loops = op.getLoops();
  for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 2))
    for (OperandDim dim : loop)
      if (llvm::is_contained(op.getExtras(), dim.array))
        return false;
  SmallVector<ReassociationIndices> rows{
      llvm::to_vector<2>(llvm::seq(rank - 1)), {rank - 1}};
  return memref::CollapseShapeOp::isGuaranteedCollapsible(a, rows) &&
         memref::CollapseShapeOp::isGuaranteedCollapsible(c, rows);
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

namespace {
struct SizeRange {
  int64_t least = 0, most = INT64_MAX;

  SizeRange intersect(SizeRange other) const {
    return {std::max(least, other.least), std::min(most, other.most)};
  }

  SizeRange operator*(SizeRange other) const {
    auto times = [](uint64_t a, uint64_t b) -> int64_t {
      return std::min<uint64_t>(llvm::SaturatingMultiply(a, b), INT64_MAX);
    };
    return {times(least, other.least), times(most, other.most)};
  }
};
} // namespace

static SizeRange getRange(OperandDim dim);

static SizeRange getRange(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return {*constant, *constant};
  auto read = cast<Value>(size).getDefiningOp<ShapedDimOpInterface>();
  if (std::optional<int64_t> dim =
          read ? getConstantIntValue(read.getDimension()) : std::nullopt)
    if (auto type = dyn_cast<ShapedType>(read.getShapedValue().getType());
        type && type.hasRank() && *dim >= 0 && *dim < type.getRank())
      return getRange(OperandDim{read.getShapedValue(), *dim});
  return {};
}

/// Follows a size back to the argument that may declare its range.
static SizeRange getRange(OperandDim at) {
  if (ShapedType::isStatic(at.getSize()))
    return {at.getSize(), at.getSize()};
  if (auto argument = dyn_cast<BlockArgument>(at.array))
    for (RangeAttr range : getDeclaredRanges(argument))
      if (range.getDim() == at.dim)
        return {range.getMin(), range.getMax()};
  if (auto alloc = at.array.getDefiningOp<memref::AllocOp>())
    return getRange(alloc.getMixedSizes()[at.dim]);
  if (auto view = at.array.getDefiningOp<memref::SubViewOp>();
      view && view.getDroppedDims().none())
    return getRange(view.getMixedSizes()[at.dim]);
  if (auto view = at.array.getDefiningOp<memref::CastOp>();
      view && isa<MemRefType>(view.getSource().getType()))
    return getRange(OperandDim{view.getSource(), at.dim});
  SizeRange range;
  if (auto view = at.array.getDefiningOp<memref::CollapseShapeOp>()) {
    range = {1, 1};
    SmallVector<ReassociationIndices> groups = view.getReassociationIndices();
    for (int64_t dim : groups[at.dim])
      range = range * getRange(OperandDim{view.getSrc(), dim});
  }
  return range;
}

static LogicalResult findSizes(ContractionOp op, Problem &problem) {
  SmallVector<SizeRange> loops;
  for (ArrayRef<OperandDim> loop : op.getLoops()) {
    SizeRange &range = loops.emplace_back();
    for (OperandDim dim : loop)
      range = range.intersect(getRange(dim));
    if (range.least > range.most)
      return emitError(op.getLoc(), "no size is in all the declared ranges");
  }
  SizeRange ranges[] = {{1, 1}, loops.end()[-3], loops.end()[-2], loops.back()};
  for (SizeRange batch : llvm::drop_end(loops, 3))
    ranges[problem.foldsBatch] = ranges[problem.foldsBatch] * batch;

  std::array<DenseI64ArrayAttr, 4> written;
  if (BoundsAttr bounds = op.getBoundsAttr())
    written = {bounds.getBatch(), bounds.getM(), bounds.getN(), bounds.getK()};
  for (auto [extent, range, bound] : llvm::zip(kExtents, ranges, written)) {
    if (range.least > kMaxSide)
      return emitError(op.getLoc(), "M, N, K and the batch are at most 2^30, "
                                    "but one is ")
             << range.least;
    range = range.intersect({0, kMaxSide});
    if (bound)
      range = range.intersect({bound[0], bound[1]});
    if (range.least > range.most)
      return emitError(op.getLoc(), "the op's sizes lie outside its bounds");
    problem.least.*extent = range.least;
    problem.most.*extent = range.most;
  }
  return success();
}

FailureOr<Problem> tensorcore::getProblem(ContractionOp op) {
  // A group starts at any row, which a row of A or of C cannot.
  bool grouped = op.getGroups() != nullptr;
  Problem problem{{},
                  {},
                  {describeFactor(op.getA(), !op.getTransposeA(), !grouped),
                   describeFactor(op.getB(), op.getTransposeB(), true),
                   describeResult(op.getC(), false)},
                  getTarget(op)};
  problem.otherResult = describeResult(op.getC(), true);
  problem.otherResult.aligned &= !grouped;
  if (grouped) {
    constexpr int64_t kLikelyGroups = 8;
    int64_t count = getStaticSize({{op.getB(), 0}, {op.getGroups(), 0}});
    problem.groups = count > 0 ? count : kLikelyGroups;
    problem.mostGroups =
        std::min(getRange(OperandDim{op.getB(), 0}).most, kMaxSide);
  }
  problem.foldsBatch = canFoldBatch(op, problem[Operand::B]);
  if (failed(findSizes(op, problem)))
    return failure();
  return problem;
}

Problem Problem::orient(bool swap) const {
  Problem other = *this;
  if (swap == swapped)
    return other;
  other.swapped = swap;
  std::swap(other.least.m, other.least.n);
  std::swap(other.most.m, other.most.n);
  auto &[a, b, c] = other.matrices;
  std::swap(a, b);
  std::swap(c, other.otherResult);
  return other;
}

bool Problem::isStatic() const {
  return llvm::all_of(kExtents, [&](Extent e) { return isStatic(e); });
}

/// Element `index` of van der Corput's sequence. In different prime bases these
/// fill a box evenly.
static double getRadicalInverse(int64_t index, int64_t base) {
  return index == 0
             ? 0
             : (double(index % base) + getRadicalInverse(index / base, base)) /
                   double(base);
}

SmallVector<Sizes> Problem::sample(int64_t count) const {
  // Beyond these, the best schedule hardly changes or hardly matters.
  constexpr Sizes kLow{1, 1, 64, 64}, kHigh{256, 8192, 8192, 8192};
  constexpr Sizes kBases{7, 2, 3, 5};
  SmallVector<Sizes> samples(isStatic() ? 1 : count);
  for (Extent extent : kExtents) {
    int64_t first = std::max<int64_t>(1, least.*extent);
    int64_t last = std::max<int64_t>(1, most.*extent);
    auto low = double(std::max(first, std::min(kLow.*extent, last / 4)));
    auto high = double(std::min(last, std::max(kHigh.*extent, 4 * first)));
    for (auto [index, sizes] : llvm::enumerate(samples)) {
      double size =
          low * std::pow(high / low,
                         getRadicalInverse(int64_t(index) + 1, kBases.*extent));
      // Callers favour powers of two, and variants end on them. The period
      // shares no factor with a base.
      if (index % 11 % 3 == 1)
        size = std::clamp(std::exp2(std::round(std::log2(size))), low, high);
      sizes.*extent = std::lround(size);
    }
  }
  return samples;
}

int64_t Problem::getRepackBytes(Operand operand) const {
  const Matrix &matrix = (*this)[operand];
  bool isA = operand == Operand::A;
  Coord shape{isA ? most.m : most.n, most.k};
  if (!matrix.kMajor)
    shape = shape.transpose();
  int64_t row = shape.column * getByteWidth(matrix.type);
  row = llvm::alignTo(row, row >= 4 * kLineBytes ? kLineBytes : kVectorBytes);
  int64_t count = matrix.shared ? 1 : groups ? mostGroups : most.batch;
  // The bound leaves room to add several of these.
  double bytes = double(count) * double(shape.row) * double(row);
  return llvm::alignTo(int64_t(std::min(0x1p60, bytes)), kWorkspaceAlignment);
}
