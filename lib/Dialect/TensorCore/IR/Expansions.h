//===- Expansions.h - The meaning of the ops, in linalg -------------------===//
//
// Each op defines its semantics by `expandToLinalg`. This file declares the
// parts of those expansions that passes and the checker also use. They all take
// tensors or memrefs.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_H

#include "Dialect/TensorCore/IR/Prologue.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

/// Builds the op's epilogue: the scaling, and then the epilogue region or the
/// rounding. `accumulators` has an array for each B operand, or is empty to
/// stand for zeros. Elements for which `only` emits false keep their values.
linalg::GenericOp
buildEpilogue(ImplicitLocOpBuilder &builder, ContractionOp op,
              ValueRange accumulators,
              function_ref<Value(ImplicitLocOpBuilder &)> only = {});

/// Clones `op` with empty regions. On tensors, the results have the types of
/// `destinations`. The caller then sets the regions and the destinations.
ContractionOp copyOnto(ImplicitLocOpBuilder &b, ContractionOp op,
                       ValueRange destinations);

/// Rewrites an op with `amax` as a contraction into an f32 temporary, followed
/// by linalg ops that compute the two results. Returns the new contraction.
ContractionOp expandAmax(ContractionOp op);

/// Moves the op's `paired_b` to a GEMM of its own, and returns that GEMM. Its
/// accumulators become an auxiliary input of `op`.
ContractionOp expandGatedGemm(ContractionOp op);

/// The stored `b` and the prologue's extras, with maps from the indices of the
/// unpacked B operand.
SmallVector<ElementInput> getPrologueInputs(const Prologue &prologue);

/// Emits an element of the B operand from one element of each of
/// `getPrologueInputs`. The builder is in a linalg op whose loop `kLoop` runs
/// along the rows of `b`.
Value buildPrologue(ImplicitLocOpBuilder &b, const Prologue &prologue,
                    ValueRange elements, unsigned kLoop);

/// Expands a `compress`. `check` receives an array of one i64: the number of
/// groups of four from the first that is not 2:4 to the end, or 0 if all are
/// 2:4. If `check` is null, nothing is checked.
void expandCompress(CompressOp op,
                    function_ref<void(ImplicitLocOpBuilder &, Value)> check);

/// Adds the contraction of `operands` to `accumulator`, in the accumulator's
/// element type. The operands are the op's `a` and `b` or, in a grouped GEMM,
/// one group's slices of them.
linalg::GenericOp buildContraction(OpBuilder &builder, ContractionOp op,
                                   ValueRange operands, Value accumulator);

/// Computes an attention's scores from the f32 `accumulators` of QK^T. Masked
/// scores are minus infinity. A gradient's second output gets their slopes.
linalg::GenericOp buildScores(OpBuilder &builder, AttentionLikeOp op,
                              Value accumulators, ValueRange outputs);

/// Applies an attention's dropout to f32 `weights`, of the scores' shape.
linalg::GenericOp buildDropout(OpBuilder &builder, AttentionLikeOp op,
                               Value weights, Value output);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_H
