//===- Arrangement.h - From loops to an op's dimensions -------------------===//

#ifndef TENSORCORE_BUILDER_ARRANGEMENT_H
#define TENSORCORE_BUILDER_ARRANGEMENT_H

#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// The loops that make up one dimension, the slowest first. With none it has a
/// size of 1.
using Group = SmallVector<unsigned, 2>;

/// How an array becomes one with a dimension for each of some groups.
struct Arrangement {
  /// Each of `map`'s results follows a loop of one group, or is 0.
  Arrangement(AffineMap map, ArrayRef<Group> groups);

  /// Whether `apply` can be done: on a memref it only makes views.
  bool isPossible(Value array) const;

  Value apply(ImplicitLocOpBuilder &b, Value array) const;

  /// The inverse, to a tensor of `sizes`.
  Value undo(ImplicitLocOpBuilder &b, Value array,
             ArrayRef<OpFoldResult> sizes) const;

  /// The array is permuted, then joined, and then given the missing dimensions.
  SmallVector<int64_t> order;
  SmallVector<ReassociationIndices> joins, splits;
  SmallVector<bool> present;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_ARRANGEMENT_H
