//===- Passes.h - Passes that lower ---------------------------------------===//

#ifndef TENSORCORE_CONVERSION_PASSES_H
#define TENSORCORE_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::linalg {
class GenericOp;
} // namespace mlir::linalg

namespace mlir::tensorcore {
class AttentionOp;
class ContractionOp;

/// Adds the product of `factors` to `sum`, in the element type of that. They
/// are the op's `a` and `b` or, if it has groups, one group's slices of them.
linalg::GenericOp buildContraction(OpBuilder &builder, ContractionOp op,
                                   ValueRange factors, Value sum);

/// Turns the f32 `sums` of an attention's products into its scores, in
/// `scores`. Those that are hidden are minus infinity.
linalg::GenericOp buildScores(OpBuilder &builder, AttentionOp op, Value sums,
                              Value scores);

/// Writes the op as its products, its softmax and its weighted values.
void lowerToLinalg(AttentionOp op);

/// The name of the host function that the function `name` becomes.
std::string getHostFunctionName(StringRef name);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tensorcore/Conversion/Passes.h.inc"

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_PASSES_H
