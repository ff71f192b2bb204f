//===- Simt.h - Scans, scatters and sorts ---------------------------------===//

#ifndef TENSORCORE_DIALECT_SIMT_IR_SIMT_H
#define TENSORCORE_DIALECT_SIMT_IR_SIMT_H

#include "Builder/Int.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Simt/IR/SimtDialect.h.inc"

#define GET_OP_CLASSES
#include "Dialect/Simt/IR/SimtOps.h.inc"

namespace mlir::tensorcore::simt {

inline bool isArrayOp(Operation *op) {
  return isa<ScanOp, ScatterOp, SortOp>(op);
}

/// Whether the region of `op` is a key, and not a comparator.
inline bool hasKey(SortOp op) { return op.getBody()->getNumArguments() == 1; }

/// The dimensions of the updates and of the outputs that stand for each other.
SmallVector<std::pair<int64_t, int64_t>> getSliceDims(ScatterOp op);

/// Fills the empty region of `op` with a block that takes `arguments`, and
/// yields what `body` returns.
void buildBody(
    Operation *op, TypeRange arguments,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)> body);

/// Emits a scatter's place, as an i64, from its index along each of `dims` of
/// an array of `sizes`. The place is -1 unless it `isWanted`. If it is wanted
/// and out of range, it is -1 too, and the call fails.
Int emitPlace(ImplicitLocOpBuilder &b, ArrayRef<int64_t> dims,
              ArrayRef<OpFoldResult> sizes, function_ref<Int(int64_t)> getIndex,
              Int isWanted);

/// Lets `one-shot-bufferize` handle the dialect's ops.
void registerBufferizationModels(DialectRegistry &registry);

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_DIALECT_SIMT_IR_SIMT_H
