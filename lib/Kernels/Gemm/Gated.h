//===- Gated.h - Two products of one left factor --------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_GATED_H
#define TENSORCORE_KERNELS_GEMM_GATED_H

#include "Dialect/TensorCore/IR/Expansions.h"
#include "Kernels/Gemm/Problem.h"

namespace mlir::tensorcore {

/// Whether one kernel can multiply by both the op's `b` and `paired`.
bool runsPaired(GemmOp op, Value paired);

/// Whether `workspaceLimit` leaves room to repack the operands of a pair of
/// such products. The kernel that would gather them takes no pair.
bool affordsPair(Problem problem, int64_t workspaceLimit);

/// Whether the op's kernel can apply it between shared memory and the multiply.
bool runsInRegisters(const Prologue &prologue);

void expandPrologue(const Prologue &prologue);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_GATED_H
