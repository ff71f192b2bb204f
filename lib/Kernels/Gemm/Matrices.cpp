//===- Matrices.cpp - What types tell of how operands lie -----------------===//

#include "Kernels/Gemm/Matrices.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// What is static of an operand, with its rows along either of its last two
/// dimensions. What is dynamic is taken to turn out well.
struct Rows {
  Rows(Value array, MemRefType view, bool transposed)
      : sizes(view.getShape()), strides(view.getStridesAndOffset().first),
        offset(getViewOrigin(array).offset),
        width(kVectorBytes * 8 / view.getElementTypeBitWidth()) {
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

Matrix tensorcore::describeFactor(Value array, MemRefType view, bool kIsLast,
                                  bool mayTranspose, bool needsKMajor) {
  Rows plain(array, view, false), flipped(array, view, true);
  bool transposed =
      mayTranspose && flipped.strides.back() == 1 &&
      (!plain.areContiguous() || (!plain.areAligned() && flipped.areAligned()));
  bool turned = needsKMajor && kIsLast == transposed;
  transposed ^= turned;
  const Rows &rows = transposed ? flipped : plain;
  Matrix matrix{*getHardwareType(getElementTypeOrSelf(array)), transposed,
                kIsLast != transposed, rows.areAligned()};
  matrix.turned = turned;
  matrix.shared = llvm::all_of(llvm::drop_end(plain.sizes, 2),
                               [](int64_t size) { return size == 1; });
  if (int64_t pitch = rows.strides.end()[-2];
      matrix.aligned && ShapedType::isStatic(pitch))
    matrix.rowAlignment =
        std::gcd(kLineBytes, pitch * getByteWidth(matrix.type));
  return matrix;
}

Matrix tensorcore::describeResult(Value array, MemRefType view,
                                  bool transposed) {
  Rows rows(array, view, transposed);
  Matrix matrix{*getHardwareType(getElementTypeOrSelf(array)), transposed};
  matrix.contiguous = rows.strides.back() == 1;
  if (int64_t length = rows.sizes.back(); matrix.contiguous &&
                                          ShapedType::isStatic(length) &&
                                          rows.strides.end()[-2] == length)
    matrix.denseRow = length;
  // TMA writes whole 16-byte chunks, also past the end of a ragged row.
  matrix.aligned = rows.areAligned() &&
                   rows.isWholeVectors(rows.sizes.back()) &&
                   (!transposed || matrix.contiguous);
  return matrix;
}

bool tensorcore::multipliesIn16Bits(ContractionOp op) {
  Type element = getElementTypeOrSelf(op.getA());
  PrecisionAttr precision = op.getPrecisionAttr();
  return getByteWidth(element) == 2 && op.getMmaType(op.getA()) == element &&
         !(precision && precision.getFold());
}
