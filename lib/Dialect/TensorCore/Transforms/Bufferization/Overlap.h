//===- Overlap.h - Views that share elements ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_OVERLAP_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_OVERLAP_H

#include "Builder/Int.h"

namespace mlir::tensorcore {

/// Requires that the arrays that `op` writes share no element with its other
/// arrays, unless it works in place, element by element. The runtime compares
/// arguments, and bufferization keeps tensors apart, so only views of the same
/// memref need this check.
LogicalResult checkOverlap(Operation *op);

// The next two functions take strided views, and emit an i1.

/// Whether no element of `view` is before the first of `whole` or after its
/// last.
Int liesWithin(ImplicitLocOpBuilder &b, Value view, Value whole);

/// Whether `view` does not overlap itself: each stride exceeds the distance
/// that the shorter strides reach together.
Int hasDistinctElements(ImplicitLocOpBuilder &b, Value view);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_OVERLAP_H
