//===- Fusion.h - The steps of fusion on tensors --------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore::fusion {

/// The max number of arrays that a fused op reads, and of scalar ops that it
/// holds. Beyond these, registers and compile time cost more than fusion saves.
inline constexpr size_t kMaxInputs = 8, kMaxScalarOps = 128;

/// Whether `op` is elementwise on tensors, with a body that a contraction's
/// regions can hold.
bool isScalarMap(Operation *op);

/// Whether `op` only copies or widens one input, or has no input.
bool isCheap(linalg::LinalgOp op);

/// The map from the indices of the op's result to those of `input`.
AffineMap getInputMap(linalg::LinalgOp op, OpOperand *input);

/// Whether `op`, which may be null, collapses or expands a tensor.
inline bool isReshape(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

/// A reshape that is the only user of `value`, or else null.
Operation *getOnlyReshape(Value value);

/// Applies `reshape` to `array`, which may have another element type than the
/// original source.
Value repeatReshape(ImplicitLocOpBuilder &b, Operation *reshape, Value array);

/// Moves the elementwise ops after `op` into its epilogue. Returns the op that
/// replaces it, or null if there are none.
ContractionOp fuseConsumers(ContractionOp op, bool selectedOnly);

/// If only elementwise ops read `op`, through two ranges of its columns as in a
/// gated GEMM, gives each range a GEMM of its own. Returns the new GEMMs.
SmallVector<ContractionOp> splitGatedGemm(GemmOp op, bool selectedOnly);

/// Moves an elementwise op that widens `b` into the prologue.
void fuseProducer(PrologueOp holder, bool selectedOnly);

/// Fuses linalg ops into each other.
void fuseElementwise(Operation *function);

/// If `second` multiplies the softmax of another GEMM's result, replaces both
/// GEMMs and the softmax with an `attention`.
void fuseAttention(GemmOp second);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H
