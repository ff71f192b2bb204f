//===- Structured.h - linalg ops on tensors or on memrefs -----------------===//
//
// Each builder takes either kind of array, and says where its result is
// afterwards: in a new tensor, or in the memref that it was given.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_STRUCTURED_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_STRUCTURED_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

SmallVector<OpFoldResult> getSizes(ImplicitLocOpBuilder &b, Value array);

/// A temporary of the same kind as `like`.
Value allocateLike(ImplicitLocOpBuilder &b, Value like,
                   ArrayRef<OpFoldResult> sizes, Type element);

/// Frees a temporary, if it is a memref.
void deallocate(ImplicitLocOpBuilder &b, Value temporary);

Value readElement(ImplicitLocOpBuilder &b, Value array, ValueRange indices);

/// Where the first output of an op is afterwards.
Value getOutput(Operation *op);

using ScalarBody = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

/// Runs `body` on an element of each input and of `output`. Loops that the
/// output's map lacks are reductions.
linalg::GenericOp buildGeneric(ImplicitLocOpBuilder &b,
                               ArrayRef<ElementInput> inputs,
                               ElementInput output, ScalarBody body);

/// The same for inputs that have the output's shape, or a rank of 0.
linalg::GenericOp buildMap(ImplicitLocOpBuilder &b, ValueRange inputs,
                           Value output, ScalarBody body);

linalg::LinalgOp buildZeros(ImplicitLocOpBuilder &b, Value output);

/// Puts the largest magnitude in `input`, or a NaN of it, in the f32 `output`.
Value buildAmax(ImplicitLocOpBuilder &b, Value input, Value output);

/// Gives `output` each element of `input`, times any `scale`, saturated.
Value buildQuantize(ImplicitLocOpBuilder &b, Value input, Value scale,
                    Value output);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_STRUCTURED_H
