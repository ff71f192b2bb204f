//===- Access.h - An element of a tensor, behind its views ----------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_ACCESS_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_ACCESS_H

#include "Dialect/TensorCore/Transforms/Formula/Loops.h"

namespace mlir::tensorcore::fusion {

struct Access {
  Value array;
  /// One coordinate for each dimension.
  SmallVector<Coordinate, 4> at;
};

/// Whether `type` is a tensor that is neither empty nor too large for the
/// arithmetic on its indices.
bool isIndexable(Type type);

/// Whether two accesses read the same element.
bool isSame(const Loops &loops, const Access &x, const Access &y);

/// The loops that `access` follows, in the order of its memory.
Group getLoops(const Loops &loops, const Access &access);

/// The row-major index of the element in its array, whose sizes are static.
Linear flatten(const Loops &loops, const Access &access);

/// Whether `access` agrees with the static sizes of its array, and `buildView`
/// can express it.
bool isExpressible(const Loops &loops, const Access &access);

/// Whether `op`, which may be null, only selects and rearranges elements.
bool isView(Operation *op);

/// If the array is the result of a reshape, a cast or a slice, returns the same
/// element of its source. So it does for a concat or a pad of which `access`
/// reads only one source.
std::optional<Access> lookThroughView(Extents &extents, Loops &loops,
                                      const Access &access);

/// Emits the reshapes and the slice after which a linalg op over the loops
/// `order` reads `access`. The map is a projected permutation, unless windows
/// overlap or do not divide the array.
ElementInput buildView(ImplicitLocOpBuilder &b, const Extents &extents,
                       const Loops &loops, const Access &access,
                       ArrayRef<unsigned> order);

/// Reshapes and transposes a tensor whose dimensions are the groups `from`, so
/// that they are the groups `to`.
Value regroup(ImplicitLocOpBuilder &b, const Extents &extents,
              const Loops &loops, Value array, ArrayRef<Group> from,
              ArrayRef<Group> to);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_ACCESS_H
