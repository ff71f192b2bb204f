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

/// Makes constants of the `ml_program` globals that nothing stores to, and
/// device memory of the others.
LogicalResult lowerGlobals(ModuleOp module);

/// Rewrites the ops that have no kernel and are no view, such as `linalg.pack`
/// and `tensor.reshape`, as those that do. Scalar results become tensors of
/// rank 0.
void decomposeTensorOps(func::FuncOp function);

/// These two functions rewrite an op as a `linalg.generic`.
linalg::GenericOp decomposePad(tensor::PadOp op);
void decomposeFromElements(tensor::FromElementsOp op);

/// Rewrites each `scf.if` on scalars as a `select`, where it is safe to run
/// both sides. In a kernel it always is, as a load or a division there fails
/// only if its value is used.
void flattenBranches(func::FuncOp function);

/// Replaces each `tensor.extract` by host code, if its element follows from
/// constants and scalars alone. Front ends compute shapes in small tensors.
void evaluateOnHost(func::FuncOp function);

/// Splits each complex value into its real and its imaginary part.
LogicalResult splitComplexValues(func::FuncOp function);

/// Keeps each scalar that comes from an array on the device, in a tensor of
/// rank 0. The host fetches one only for a use that no kernel can serve.
void placeDeviceScalars(func::FuncOp function);

/// Gives arrays of `index`, of odd widths and of unsigned or signed integers an
/// element type that kernels load.
LogicalResult convertElementTypes(ModuleOp module);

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
