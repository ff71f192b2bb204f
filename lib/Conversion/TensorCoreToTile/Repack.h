//===- Repack.h - Copies of operands that kernels can read ------*- C++ -*-===//

#ifndef TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_REPACK_H
#define TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_REPACK_H

#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"

namespace mlir::tensorcore {

/// The pieces of `view`, with aligned rows of the matrix's type. That is `view`
/// itself if it turns out to be so already. Either way the same kernel serves.
SmallVector<Value, 3> repackIfNeeded(ImplicitLocOpBuilder &b, Value view,
                                     const Matrix &matrix, int64_t pieces);

/// `view`, or where its rows turn out to be misaligned, a copy of it.
Value ensureAligned(ImplicitLocOpBuilder &b, Value view);

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_REPACK_H
