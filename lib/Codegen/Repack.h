//===- Repack.h - Copies of operands that kernels can read ----------------===//

#ifndef TENSORCORE_CODEGEN_REPACK_H
#define TENSORCORE_CODEGEN_REPACK_H

#include "Kernels/Gemm/Problem.h"

namespace mlir::tensorcore {

/// The pieces of `view`, with aligned rows of the matrix's type. That is `view`
/// itself if it turns out to be so already. Either way the same kernel serves.
SmallVector<Value, 3> repackIfNeeded(ImplicitLocOpBuilder &b, Value view,
                                     const Matrix &matrix, int64_t pieces);

/// `view`, or where its rows turn out to be misaligned, a copy of it.
Value ensureAligned(ImplicitLocOpBuilder &b, Value view);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_REPACK_H
