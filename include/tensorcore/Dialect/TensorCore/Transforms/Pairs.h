//===- Pairs.h - Two products of one left factor --------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PAIRS_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PAIRS_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// Whether one kernel can multiply by both the op's `b` and `paired`.
bool runsPaired(GemmOp op, Value paired);

/// Gives the op's `paired_b` a product of its own, whose sums become an extra.
/// It takes tensors or memrefs.
void expandPair(GemmOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PAIRS_H
