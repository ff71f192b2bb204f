//===- Sparsity.h - Making 2:4 matrices with linalg ops -------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SPARSITY_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SPARSITY_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

// Each takes its op on tensors or on memrefs.

void expandPrune(PruneOp op);

/// `check` gets an array of one i64: how many groups of four there are from the
/// first that is not 2:4 to the end, or 0. Without it nothing is checked.
void expandCompress(CompressOp op,
                    function_ref<void(ImplicitLocOpBuilder &, Value)> check);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SPARSITY_H
