//===- Overlap.h - Views that share elements ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_OVERLAP_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_OVERLAP_H

#include "Builder/Int.h"

namespace mlir::tensorcore {

/// Requires that what `op` writes shares no element with what else it reads or
/// writes, unless it works in place, element by element. The runtime compares
/// arguments, and bufferization keeps tensors apart. That leaves the views that
/// a program takes of one memref.
LogicalResult checkOverlap(Operation *op);

// Each of these is an i1, and takes strided views.

/// Whether no element of `view` is before the first of `whole` or after its
/// last.
Int liesWithin(ImplicitLocOpBuilder &b, Value view, Value whole);

/// Whether each stride of `view` steps over all that the shorter ones reach.
Int hasDistinctElements(ImplicitLocOpBuilder &b, Value view);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_OVERLAP_H
