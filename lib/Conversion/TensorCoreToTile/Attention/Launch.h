//===- Launch.h - An attention's checks and launches ----------------------===//

#ifndef TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_ATTENTION_LAUNCH_H
#define TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_ATTENTION_LAUNCH_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// Replaces an op on memrefs, whose schedule is complete.
LogicalResult lowerAttention(AttentionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_ATTENTION_LAUNCH_H
