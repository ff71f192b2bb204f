//===- Fusion.h - The steps of fusion on tensors --------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore::fusion {

/// The most arrays that a fused op reads, and the most scalar ops that it
/// holds. Past these, registers and compile time cost more than fusion saves.
inline constexpr size_t kMaxInputs = 8, kMaxScalarOps = 128;

/// Whether `op` is elementwise on tensors, with a body that a contraction's
/// regions can hold.
bool isScalarMap(Operation *op);

/// Whether it only copies or widens one input, or has none.
bool isCheap(linalg::LinalgOp op);

/// The map from the indices of the op's result to those of `input`.
AffineMap getInputMap(linalg::LinalgOp op, OpOperand *input);

/// A reshape that is the only user of `value`, or else null.
Operation *getOnlyReshape(Value value);

/// The same reshape of `array`, which may have other elements.
Value repeatReshape(ImplicitLocOpBuilder &b, Operation *reshape, Value array);

/// Moves the elementwise ops after `op` into its epilogue. Returns the op that
/// replaces it, or null if there are none.
ContractionOp fuseConsumers(ContractionOp op, bool selectedOnly);

/// If only elementwise ops read two runs of the result's columns, as a gate
/// does, gives each a product of its own. Returns those.
SmallVector<ContractionOp> splitGate(GemmOp op, bool selectedOnly);

/// Moves an elementwise op that widens `b` into the prologue.
void fuseProducer(PrologueOp holder, bool selectedOnly);

/// Fuses linalg ops into each other.
void fuseElementwise(Operation *function);

/// If `second` multiplies the softmax of another product's scores, puts an
/// `attention` in its place.
void fuseAttention(GemmOp second);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H
