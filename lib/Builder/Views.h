//===- Views.h - Facts of memrefs, as integers ----------------------------===//
//
// Each is an i64, and a constant where the memref's type has it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_BUILDER_VIEWS_H
#define TENSORCORE_BUILDER_VIEWS_H

#include "Builder/Dims.h"
#include "Builder/Int.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {

/// Whether these take `value`.
bool isStridedArray(Value value);

/// A negative `dim` counts from the last.
Int getSize(ImplicitLocOpBuilder &b, Value memref, int64_t dim);

/// The dimension that `op` asks for, if it is constant and its array has it.
std::optional<int64_t> getFixedDim(memref::DimOp op);

/// In elements.
Int getStride(ImplicitLocOpBuilder &b, Value memref, int64_t dim);

/// The address of the first element.
Int getAddress(ImplicitLocOpBuilder &b, Value memref);

/// An i1.
Int hasElements(ImplicitLocOpBuilder &b, Value memref);

/// The view whose dimension i is `order[i]` of `memref`.
Value permuteView(ImplicitLocOpBuilder &b, Value memref,
                  ArrayRef<int64_t> order);

/// The view in which `dim`, which is static, is `outer` runs of equal length.
Value splitView(ImplicitLocOpBuilder &b, Value memref, int64_t dim,
                int64_t outer);

/// The part of `sizes` that starts at `offsets`, or else at the first element.
Value sliceView(ImplicitLocOpBuilder &b, Value memref,
                ArrayRef<OpFoldResult> sizes, ArrayRef<int64_t> offsets = {});

/// A temporary of `sizes`, with the elements and the memory space of `like`,
/// whose rows start a multiple of `unit` elements apart.
Value allocateRows(ImplicitLocOpBuilder &b, MemRefType like,
                   ArrayRef<OpFoldResult> sizes, Int unit);

/// The size that the dimensions of `loop` share.
Int getLoopSize(ImplicitLocOpBuilder &b, ArrayRef<OperandDim> loop);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_VIEWS_H
