//===- Exchange.h - An epilogue's neighbors and reductions ----------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_EXCHANGE_H
#define TENSORCORE_KERNELS_GEMM_EMIT_EXCHANGE_H

#include "Codegen/Epilogue.h"
#include "Dialect/TensorCore/IR/Epilogue.h"

namespace mlir::tensorcore::gemm {

/// An i1: whether the thread's element `index` lies inside the result.
Int isInside(const Subtile &subtile, size_t index);

/// An i1: whether it is also the first element of its `block`.
Int startsBlock(const Subtile &subtile, size_t index, Coord block);

/// Emits a `neighbor` or a `reduce` for a subtile of whole blocks.
Fragment emitExchange(Operation *exchange, const Subtile &subtile,
                      const Fragment &operand);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_EMIT_EXCHANGE_H
