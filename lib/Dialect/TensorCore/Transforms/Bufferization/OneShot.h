//===- OneShot.h - MLIR's bufferizer, within its limits -------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_ONESHOT_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_ONESHOT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tensorcore {

/// Runs `one-shot-bufferize`, with row-major buffers at functions' boundaries.
/// The result is in normal form.
LogicalResult bufferizeOneShot(ModuleOp module);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_BUFFERIZATION_ONESHOT_H
