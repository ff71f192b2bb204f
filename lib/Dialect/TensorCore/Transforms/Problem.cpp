//===- Problem.cpp - What a schedule is chosen for ------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;

/// Kernels index tiles with 32-bit integers, and TMA's strides have 40 bits.
static constexpr int64_t kMaxSide = int64_t(1) << 30;
static constexpr int64_t kMaxBytes = int64_t(1) << 39;

int64_t Matrix::getVectorBytes() const {
  return std::gcd(alignment, shape.column * getByteWidth(type));
}

ViewOrigin tensorcore::getViewOrigin(Value view) {
  auto offset = SaturatedInteger::wrap(0);
  while (isa_and_nonnull<memref::SubViewOp, memref::CastOp,
                         memref::CollapseShapeOp, memref::ExpandShapeOp>(
      view.getDefiningOp())) {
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

static FailureOr<Matrix> getMatrix(GemmOp op, Operand operand, bool kMajor) {
  Value value = op->getOperand(int(operand));
  auto type = cast<ShapedType>(value.getType());
  auto error = [&] {
    return emitError(op.getLoc(), "operand ")
           << "abc"[int(operand)] << ", " << type << ", ";
  };

  Coord shape{type.getDimSize(0), type.getDimSize(1)};
  SmallVector<int64_t> strides{shape.column, 1};
  if (auto memref = dyn_cast<MemRefType>(type))
    strides = memref.getStridesAndOffset().first;
  int64_t offset = getViewOrigin(value).offset;
  // MLIR gives an empty memref dynamic strides, so its size is the real fault.
  if (type.hasStaticShape() && (std::min(shape.row, shape.column) < 1 ||
                                std::max(shape.row, shape.column) > kMaxSide))
    return error() << "must have between 1 and 2^30 rows and columns";
  if (!type.hasStaticShape() || !ShapedType::isStaticShape(strides) ||
      ShapedType::isDynamic(offset))
    return error() << "must have a static shape, static strides and a static "
                      "place in its buffer";

  ElementType element = *getHardwareType(type.getElementType());
  int64_t bytes = getByteWidth(element);
  // The stride of a single row is never used, so any will do.
  int64_t stride =
      shape.row > 1 ? strides[0] : llvm::alignTo(shape.column, kVectorBytes);
  if ((strides[1] != 1 && shape.column > 1) || stride < shape.column)
    return error() << "must have contiguous rows that do not overlap";
  if (stride > kMaxBytes / bytes / shape.row)
    return error() << "must span at most 2^39 bytes";

  int64_t alignment = std::gcd(kVectorBytes, std::gcd(stride, offset) * bytes);
  if (operand != Operand::C && alignment < kVectorBytes)
    return error() << "must have rows that start on 16-byte boundaries, but "
                      "they are "
                   << stride * bytes << " bytes apart, from byte "
                   << offset * bytes;
  return Matrix{element, shape, stride, alignment, kMajor};
}

/// Whether two operands may share an element. Side-by-side blocks of columns
/// of one buffer do not.
static bool mayOverlap(Value first, const Matrix &a, Value second,
                       const Matrix &b) {
  ViewOrigin from = getViewOrigin(first), to = getViewOrigin(second);
  if (from.buffer != to.buffer)
    return false;
  if (from.offset > to.offset)
    return mayOverlap(second, b, first, a);
  int64_t distance = to.offset - from.offset;
  if (distance >= (a.shape.row - 1) * a.stride + a.shape.column)
    return false;
  int64_t column = distance % a.stride;
  return a.stride != b.stride || column < a.shape.column ||
         column + b.shape.column > a.stride;
}

FailureOr<Problem> tensorcore::getProblem(GemmOp op) {
  FailureOr<Matrix> a = getMatrix(op, Operand::A, !op.getTransposeA());
  if (failed(a))
    return failure();
  FailureOr<Matrix> b = getMatrix(op, Operand::B, op.getTransposeB());
  if (failed(b))
    return failure();
  FailureOr<Matrix> c = getMatrix(op, Operand::C, /*kMajor=*/false);
  if (failed(c))
    return failure();
  if (op.hasPureBufferSemantics() &&
      (mayOverlap(op.getA(), *a, op.getC(), *c) ||
       mayOverlap(op.getB(), *b, op.getC(), *c)))
    return emitError(op.getLoc(), "the result overlaps an operand");
  return Problem{ContractionOp(op).getM(),
                 ContractionOp(op).getN(),
                 ContractionOp(op).getK(),
                 {*a, *b, *c},
                 getTarget(op)};
}
