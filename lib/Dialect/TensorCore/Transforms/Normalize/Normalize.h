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

/// Undoes `splitRankReducingSlices` on tensors. The bufferizer makes a view of
/// a rank-reducing slice, but it copies a reshaped slice and computes nothing
/// in place through it.
void joinRankReducingSlices(func::FuncOp function);

/// Splits a `pad` that may be negative into a slice and a pad that is not.
void splitNegativePad(tensor::PadOp pad);

/// Makes `op` write the whole of each `outs`, by narrowing that operand to the
/// part that the op reaches.
void splitPartialWrites(linalg::GenericOp op);

/// If `op` is an argmax or an argmin, which one thread would have to run in
/// order, replaces it with associative reductions.
void decomposeArgMax(linalg::GenericOp op);

/// Emits checks that refuse a call in which the sizes of an op on tensors
/// disagree. This must come before folding and fusion, which drop the operands
/// that show the mismatch. Each `tensor.dim` of a computed tensor becomes
/// arithmetic on the arguments' sizes.
void resolveSizes(func::FuncOp function);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_NORMALIZE_H
