//===- LoopIndices.h - A consumer's loops, in a GEMM's indices ------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_LOOPINDICES_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_LOOPINDICES_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/AffineMap.h"

namespace mlir::tensorcore::fusion {

/// Loops that run through a GEMM's result in row-major order.
struct LoopIndices {
  /// Each point of the loops stands for `group` adjacent columns of a result of
  /// `shape`.
  static LoopIndices locate(MLIRContext *context, ArrayRef<int64_t> sizes,
                            int64_t group, ArrayRef<int64_t> shape);

  /// The loops with several iterations that `map` leaves out. Gives nothing
  /// unless it takes the others once each, and in order.
  static std::optional<SmallVector<unsigned>>
  findOmitted(AffineMap map, ArrayRef<int64_t> sizes);

  /// Composes `map`, which takes the loops, with their indices. Gives null if
  /// it needs a loop that has none.
  AffineMap compose(AffineMap map) const;

  SmallVector<int64_t> sizes;
  /// Each loop's index, from those of the result. It is null for a loop that
  /// spans several of the result's dimensions.
  SmallVector<AffineExpr> indices;
  unsigned rank;
  /// Whether the loops have one point for each element of the result.
  bool isWhole;
};

/// The product of `sizes`, or `kDynamic`.
int64_t multiplyStatic(ArrayRef<int64_t> sizes);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_LOOPINDICES_H
