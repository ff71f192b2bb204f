//===- Pairs.h - Two products of one left factor --------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PAIRS_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PAIRS_H

#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"

namespace mlir::tensorcore {

/// Whether one kernel can multiply by both the op's `b` and `paired`.
bool runsPaired(GemmOp op, Value paired);

/// Whether `workspaceLimit` leaves room to repack the operands of a pair of
/// such products. The kernel that would gather them takes no pair.
bool affordsPair(Problem problem, int64_t workspaceLimit);

/// Gives the op's `paired_b` a product of its own, whose sums become an extra.
/// It takes tensors or memrefs.
void expandPair(GemmOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PAIRS_H
