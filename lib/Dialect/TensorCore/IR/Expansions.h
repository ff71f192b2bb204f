//===- Expansions.h - The meaning of the ops, in linalg -------------------===//
//
// Each op defines itself by `expandToLinalg`. These are the parts of those
// definitions that passes and the checker also use. They take tensors or
// memrefs.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_H

#include "Dialect/TensorCore/IR/Prologue.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

/// Computes the op's result from an array of `sums` for each right factor, or
/// from zeros if there are none: the scaling, and the epilogue or the rounding.
/// Elements for which `only` emits false keep their values.
linalg::GenericOp
buildEpilogue(ImplicitLocOpBuilder &builder, ContractionOp op, ValueRange sums,
              function_ref<Value(ImplicitLocOpBuilder &)> only = {});

/// Emits `op` again with empty regions, and with results like `destinations`
/// if it is on tensors. The caller then sets those.
ContractionOp copyOnto(ImplicitLocOpBuilder &b, ContractionOp op,
                       ValueRange destinations);

/// Leaves a contraction into an f32 temporary, and linalg ops that make its two
/// results from that. It takes tensors or memrefs.
ContractionOp expandAmax(ContractionOp op);

/// Gives the op's `paired_b` a GEMM of its own, which is returned. Its
/// accumulators become an extra of `op`.
ContractionOp expandGatedGemm(ContractionOp op);

/// The stored `b` and the extras, with maps from the indices of the factors.
SmallVector<ElementInput> getPrologueInputs(const Prologue &prologue);

/// In the body of a linalg op whose loop `kLoop` runs along the rows of `b`,
/// emits the factor for an element of each of those.
Value buildPrologue(ImplicitLocOpBuilder &b, const Prologue &prologue,
                    ValueRange elements, unsigned kLoop);

/// `check` gets an array of one i64: how many groups of four there are from the
/// first that is not 2:4 to the end, or 0. Without it nothing is checked.
void expandCompress(CompressOp op,
                    function_ref<void(ImplicitLocOpBuilder &, Value)> check);

/// Adds the product of `factors` to `sum`, in the element type of that. They
/// are the op's `a` and `b` or, if it has groups, one group's slices of them.
linalg::GenericOp buildContraction(OpBuilder &builder, ContractionOp op,
                                   ValueRange factors, Value sum);

/// Turns the f32 `sums` of an attention's products into its scores, in
/// `scores`. Those that are hidden are minus infinity.
linalg::GenericOp buildScores(OpBuilder &builder, AttentionOp op, Value sums,
                              Value scores);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_H
