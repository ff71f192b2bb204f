//===- Views.h - Sizes, strides and views of memrefs ----------------------===//
//
// Sizes, strides and addresses are i64 values. They are constants where the
// memref's type has them.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_BUILDER_VIEWS_H
#define TENSORCORE_BUILDER_VIEWS_H

#include "Builder/Dims.h"
#include "Builder/Int.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {

/// Whether `value` is a strided memref of integers or floats, as the functions
/// here require.
bool isStridedArray(Value value);

/// The size of a dimension. A negative `dim` counts from the end.
Int getSize(ImplicitLocOpBuilder &b, Value memref, int64_t dim);

/// The dimension that `op` queries, if it is a constant within the array's
/// rank.
std::optional<int64_t> getFixedDim(memref::DimOp op);

/// The stride of a dimension, in elements.
Int getStride(ImplicitLocOpBuilder &b, Value memref, int64_t dim);

/// The address of the first element.
Int getAddress(ImplicitLocOpBuilder &b, Value memref);

/// Emits an i1 that is true unless `memref` is empty.
Int hasElements(ImplicitLocOpBuilder &b, Value memref);

/// The view whose dimension i is `order[i]` of `memref`.
Value permuteView(ImplicitLocOpBuilder &b, Value memref,
                  ArrayRef<int64_t> order);

/// The view that splits the static dimension `dim` in two, of which the first
/// has size `outer`.
Value splitView(ImplicitLocOpBuilder &b, Value memref, int64_t dim,
                int64_t outer);

/// The subview of shape `sizes` that starts at `offsets`, or by default at the
/// first element.
Value sliceView(ImplicitLocOpBuilder &b, Value memref,
                ArrayRef<OpFoldResult> sizes, ArrayRef<int64_t> offsets = {});

/// The view of `memref`'s memory that has these sizes and strides.
Value restride(ImplicitLocOpBuilder &b, Value memref, ArrayRef<Int> sizes,
               ArrayRef<Int> strides);

/// Allocates a temporary of shape `sizes`, with the element type and the memory
/// space of `like`. Its row stride is padded to a multiple of `unit` elements.
Value allocateRows(ImplicitLocOpBuilder &b, MemRefType like,
                   ArrayRef<OpFoldResult> sizes, Int unit);

/// The size that the dimensions of `loop` share.
Int getLoopSize(ImplicitLocOpBuilder &b, ArrayRef<OperandDim> loop);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_VIEWS_H
