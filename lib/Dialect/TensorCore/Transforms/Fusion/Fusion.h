//===- Fusion.h - The steps of fusion on tensors --------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/EpilogueAdvisor.h"

namespace mlir::tensorcore::fusion {

/// The max number of arrays that a fused op reads, and of scalar ops that it
/// holds. Beyond these, registers and compile time cost more than fusion saves.
inline constexpr size_t kMaxInputs = 8, kMaxScalarOps = 128;

/// Whether `op` is elementwise on tensors, with a body that a contraction's
/// regions can hold.
bool isScalarMap(Operation *op);

/// Whether `gemm` only multiplies two tensors, in any way that the compiler
/// chooses. `extras` counts the inputs of an epilogue that it may have.
bool isPlainGemm(GemmOp gemm, size_t extras = 0);

/// Whether `op` only copies or widens one input, or has no input.
bool isCheap(linalg::LinalgOp op);

/// Whether `op` may change a buffer, and with it a tensor that was made of it.
bool mayWriteBuffer(Operation *op);

/// Whether any op between these two of one block may.
bool mayWriteBetween(Operation *first, Operation *last);

/// The map from the indices of the op's result to those of `input`.
AffineMap getInputMap(linalg::LinalgOp op, OpOperand *input);

/// Whether `op`, which may be null, collapses or expands a tensor.
inline bool isReshape(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

/// The tensor that `array` is a reshape of, or else `array` itself.
inline Value skipReshapes(Value array) {
  while (isReshape(array.getDefiningOp()))
    array = array.getDefiningOp()->getOperand(0);
  return array;
}

/// A reshape that is the only user of `value`, or else null.
Operation *getOnlyReshape(Value value);

/// Applies `reshape` to `array`, which may have another element type than the
/// original source.
Value repeatReshape(ImplicitLocOpBuilder &b, Operation *reshape, Value array);

/// Moves the elementwise ops after `op` into its epilogue. Returns the op that
/// replaces it, which has up to `maxResults` results, or null if there are
/// none or the `advisor` is against them.
ContractionOp fuseConsumers(ContractionOp op, bool selectedOnly,
                            EpilogueAdvisor &advisor, size_t maxResults = 3);

/// Moves the elementwise users of the op's result next to the first of them, so
/// that one epilogue can take them all. A gate's gradient has two, with a GEMM
/// between them.
void gatherConsumers(ContractionOp op);

/// The same as `fuseConsumers`, for ops that read indices or neighboring
/// columns, that reduce, or that scatter.
ContractionOp fuseAcrossColumns(ContractionOp op, bool selectedOnly,
                                EpilogueAdvisor &advisor);

/// The same for all the reductions over the rows of the op's results.
void fuseColumnSums(ContractionOp op, bool selectedOnly,
                    EpilogueAdvisor &advisor);

/// If only elementwise ops read `op`, through two ranges of its columns as in a
/// gated GEMM, gives each range a GEMM of its own. Returns the new GEMMs.
SmallVector<ContractionOp> splitGatedGemm(GemmOp op, bool selectedOnly);

/// Moves an elementwise op that widens `b` into the prologue.
void fuseProducer(PrologueOp holder, bool selectedOnly);

/// Rewrites each linalg op to read the sources of its inputs' views and copies,
/// in the memory order of the largest. So transposes and reshapes move toward
/// the end of the function, where most of them cancel.
void sinkViews(Operation *function);

/// Fuses linalg ops and concats into each other, where the cost model gains.
void fuseElementwise(Operation *function, bool batchInvariant);

/// Computes only the elements that a small gather takes, and only the term that
/// differs in a sum over a one-hot row. Returns whether there was any.
bool pickLabels(Operation *function);

/// Gathers the steps that scale and shift a tensor by small ones into one FMA,
/// where they have the flags `reassoc` and `contract`.
void reassociate(Operation *function);

/// Rewrites each pad, and each insertion into a fill, as a concat of equal
/// parts, where `fuseElementwise` could then compute it in its readers.
void concatenateParts(Operation *function);

/// Rewrites each concat that adds one row to an argument as a scatter.
void scatterAppends(Operation *function);

/// Shrinks each op of whose result only one slice is used, and so in turn the
/// ops before it. A language model uses only its last token's logits, say.
void shrinkToUses(Operation *function);

/// Rewrites each GEMM in f32 or f64 whose K is 1 as an elementwise op.
void expandOuterProducts(Operation *function);

/// Replaces the ops that depend only on constants with their results. If
/// `isEarly`, it takes only weights and vectors of integers, because masks and
/// dequantization are still to be recognized.
void foldConstants(Operation *function, bool isEarly);

/// Gives each op its own copy of each empty tensor or fill that it writes. Ops
/// that shared one would share a buffer, or copy it.
void separateDestinations(Operation *function);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_FUSION_H
