//===- Problem.h - What a schedule is chosen for --------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PROBLEM_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PROBLEM_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

enum class Operand : uint8_t { A, B, C };

/// An operand as it lies in global memory. Elements of a row are adjacent.
struct Matrix {
  ElementType type;
  Coord shape;
  /// Elements from one row to the next.
  int64_t stride;
  /// The power of two, up to 16 bytes, to which every row's start is aligned.
  int64_t alignment;
  /// Whether rows run along K.
  bool kMajor;

  /// The widest access, in bytes, that tiles every row exactly.
  int64_t getVectorBytes() const;
  bool hasWholeVectors() const { return getVectorBytes() == kVectorBytes; }
};

/// Everything about a product that matters to its schedule.
struct Problem {
  int64_t m, n, k;
  std::array<Matrix, 3> matrices;
  Target target;

  const Matrix &operator[](Operand operand) const {
    return matrices[int(operand)];
  }
};

/// Describes `op`, or reports why no kernel can be generated for it.
FailureOr<Problem> getProblem(GemmOp op);

/// Where a view starts inside the buffer that it is taken from.
struct ViewOrigin {
  Value buffer;
  /// In elements, or `ShapedType::kDynamic`.
  int64_t offset;
};

ViewOrigin getViewOrigin(Value view);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PROBLEM_H
