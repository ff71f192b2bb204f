//===- Exchange.h - An epilogue's neighbors and reductions ----------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_EXCHANGE_H
#define TENSORCORE_KERNELS_GEMM_EMIT_EXCHANGE_H

#include "Codegen/Epilogue.h"
#include "Dialect/TensorCore/IR/Epilogue.h"

namespace mlir::tensorcore::gemm {

/// An i1: whether the thread's element `index` lies inside the result.
Int isInside(const Subtile &subtile, size_t index);

/// Emits a `neighbor` or a `reduce` for a subtile of whole blocks.
Fragment emitExchange(Operation *exchange, const Subtile &subtile,
                      const Fragment &operand);

/// The total of a block, and the place of the block's first element.
struct BlockTotal {
  Value total;
  BasicCoord<Int> at;
  /// An i1: whether this thread stores it. One thread does.
  Int isOwn;
};

/// Gives each total in `reduced`, the result of `reduce`, to one thread.
SmallVector<BlockTotal> shareTotals(ReduceOp reduce, const Subtile &subtile,
                                    const Fragment &reduced);

/// Whether only an array of blocks takes `reduce`, and its blocks are columns.
bool isOnlyStored(ContractionOp op, ReduceOp reduce);

/// Reduces such blocks so that only the thread that stores a total has it.
SmallVector<BlockTotal> reduceToOwners(ReduceOp reduce, const Subtile &subtile,
                                       const Fragment &operand);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_EMIT_EXCHANGE_H
