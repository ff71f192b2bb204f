//===- Expand.h - Ops that stand for several simpler ones -----------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_EXPAND_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_EXPAND_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

// Each takes its op on tensors or on memrefs.

/// Leaves a contraction into an f32 temporary, and linalg ops that make its two
/// results from that.
void expandAmax(ContractionOp op);

void expandPrune(PruneOp op);

/// `check` gets an array of one i64: how many groups of four there are from the
/// first that is not 2:4 to the end, or 0. Without it nothing is checked.
void expandCompress(CompressOp op,
                    function_ref<void(ImplicitLocOpBuilder &, Value)> check);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_EXPAND_H
