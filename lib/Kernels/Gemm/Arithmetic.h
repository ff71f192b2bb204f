//===- Arithmetic.h - From a precision to an instruction ------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_ARITHMETIC_H
#define TENSORCORE_KERNELS_GEMM_ARITHMETIC_H

#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// How a kernel carries out an op's precision.
struct Arithmetic {
  const Mma *instruction = nullptr;
  /// Each element of A and of B is the sum of this many.
  int64_t pieces = 1;
  /// The most K whose products may be summed before they join the total. Zero
  /// if there is no such limit.
  int64_t fold = 0;
  /// Whether the instruction's type is wider than the one that was asked for.
  bool widens = false;
  /// Where sums of integers must be exact, the most K that cannot overflow an
  /// i32. Otherwise zero.
  int64_t exactK = 0;

  /// Pieces are of their element times this. The last bit of an f32 then never
  /// lies below that of a bf16.
  static constexpr double kPieceScale = 0x1p16;

  /// The pieces of A and of B in each product.
  using Round = ArrayRef<std::pair<int, int>>;

  /// The products of a step. Each round's sum is folded on its own.
  SmallVector<Round, 2> getRounds() const;

  int64_t countProducts() const { return pieces * (pieces + 1) / 2; }

  /// What the instruction takes an element of the op's `a` or `b` for.
  ElementType getMmaType(ContractionOp op, Value factor) const;
};

/// The best for the op's chip, precision and pinned fields. If there is none,
/// the error lists the chips that have one.
FailureOr<Arithmetic> findArithmetic(ContractionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_ARITHMETIC_H
