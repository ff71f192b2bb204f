//===- Launch.h - An attention's checks and launches ----------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H

#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// Replaces an op on memrefs, whose schedule is complete.
LogicalResult lowerAttention(AttentionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H
