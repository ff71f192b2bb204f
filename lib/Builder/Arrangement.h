//===- Arrangement.h - From loops to an op's dimensions -------------------===//

#ifndef TENSORCORE_BUILDER_ARRANGEMENT_H
#define TENSORCORE_BUILDER_ARRANGEMENT_H

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// The loops that make up one dimension, outermost first. An empty group is a
/// dimension of size 1.
using Group = SmallVector<unsigned, 2>;

/// The transpose and reshapes that give an array one dimension for each group
/// of loops.
struct Arrangement {
  /// Each result of `map` must depend on a loop of one group, or be 0.
  Arrangement(AffineMap map, ArrayRef<Group> groups);

  /// Whether `apply` works on `array`. A memref is never copied, so its strides
  /// must allow the reshape.
  bool isPossible(Value array) const;

  Value apply(ImplicitLocOpBuilder &b, Value array) const;

  /// The inverse of `apply`, which gives a tensor of shape `sizes`.
  Value undo(ImplicitLocOpBuilder &b, Value array,
             ArrayRef<OpFoldResult> sizes) const;

  /// The array is permuted by `order`, collapsed by `joins`, and then expanded
  /// by `splits` to add the dimensions that are not `present`.
  SmallVector<int64_t> order;
  SmallVector<ReassociationIndices> joins, splits;
  SmallVector<bool> present;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_ARRANGEMENT_H
