//===- Host.h - The host dialect ------------------------------------------===//

#ifndef TENSORCORE_DIALECT_HOST_IR_HOST_H
#define TENSORCORE_DIALECT_HOST_IR_HOST_H

#include "Builder/Dims.h"
#include "Builder/Int.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Host/IR/HostDialect.h.inc"

#define GET_OP_CLASSES
#include "Dialect/Host/IR/HostOps.h.inc"

namespace mlir::tensorcore {

/// Emits a check that refuses the call if `condition` is false. Each `{}` in
/// `message` stands for one of the i64 `values`. If the condition and the
/// values are all constants, a failure is a compile-time error.
LogicalResult emitRequire(ImplicitLocOpBuilder &b, Int condition,
                          const Twine &message, ArrayRef<Int> values = {});

/// Requires that all dimensions in `loop` have the same size, which the error
/// message calls `name`.
LogicalResult checkSameSize(ImplicitLocOpBuilder &b, ArrayRef<OperandDim> loop,
                            StringRef name,
                            function_ref<std::string(Value)> nameArray);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_HOST_IR_HOST_H
