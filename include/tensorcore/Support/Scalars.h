//===- Scalars.h - Users' scalar code in kernels ----------------*- C++ -*-===//

#ifndef TENSORCORE_SUPPORT_SCALARS_H
#define TENSORCORE_SUPPORT_SCALARS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tensorcore {

/// Whether kernels compute with the type.
bool isScalarType(Type type);

/// Reports the first op of `block` that a kernel cannot run.
LogicalResult verifyScalarOps(Block &block);

/// Emits one of those ops, in a form that gives its result on every chip.
void emitScalarOp(ImplicitLocOpBuilder &b, Operation &op, IRMapping &values);

/// Extends or rounds a float. Any other value must have the type already.
Value convertFloat(ImplicitLocOpBuilder &b, Value value, Type type);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_SCALARS_H
