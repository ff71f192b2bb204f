//===- Normalize.h - The steps to the normal form -------------------------===//
//
// MLIR's folds assume more of their input than its verifiers check. These steps
// remove the cases in which a fold would be wrong, and fold nothing themselves.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_NORMALIZE_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_NORMALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tensorcore {

/// Rewrites each elementwise op on tensors as a `linalg.generic`.
void convertElementwiseOps(Operation *root);

/// Gives each slice of a tensor or a memref the rank of its source. A reshape
/// beside it adds or drops the dimensions of size 1.
void splitRankReducingSlices(func::FuncOp function);

/// The inverse, on tensors. The bufferizer makes a view of such a slice, but
/// copies one that is reshaped, and computes nothing in place through it.
void joinRankReducingSlices(func::FuncOp function);

/// Makes a slice of any part that `pad` may cut off its source.
void splitNegativePad(tensor::PadOp pad);

/// Makes `op` write the whole of each `outs`, which then is the part of the old
/// one that the op reached.
void splitPartialWrites(linalg::GenericOp op);

/// Refuses the calls in which the sizes of an op on tensors disagree. Later,
/// folding and fusion would drop the operands that show it. Each `tensor.dim`
/// of a computed tensor becomes arithmetic on the arguments' sizes.
void resolveSizes(func::FuncOp function);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_NORMALIZE_H
