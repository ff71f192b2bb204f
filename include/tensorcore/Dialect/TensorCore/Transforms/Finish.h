//===- Finish.h - From a contraction's sums to its result -----------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FINISH_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FINISH_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// Computes the op's result from an array of `sums` for each right factor, or
/// from zeros if there are none: the scaling, and the epilogue or the rounding.
/// Elements for which `only` emits false keep their values.
linalg::GenericOp
buildFinish(ImplicitLocOpBuilder &builder, ContractionOp op, ValueRange sums,
            function_ref<Value(ImplicitLocOpBuilder &)> only = {});

/// Emits `op` again with empty regions, and with results like `destinations`
/// if it is on tensors. The caller then sets those.
ContractionOp copyOnto(ImplicitLocOpBuilder &b, ContractionOp op,
                       ValueRange destinations);

/// Leaves a contraction into an f32 temporary, and linalg ops that make its two
/// results from that. It takes tensors or memrefs.
void expandAmax(ContractionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FINISH_H
