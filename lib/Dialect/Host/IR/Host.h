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

/// Refuses calls for which `condition` is false. Each `{}` in `message` stands
/// for one of the i64 `values`. If all are constants, that is an error now.
LogicalResult emitRequire(ImplicitLocOpBuilder &b, Int condition,
                          const Twine &message, ArrayRef<Int> values = {});

/// Requires that the dimensions of `loop` have one size, which is called
/// `name`.
LogicalResult checkSameSize(ImplicitLocOpBuilder &b, ArrayRef<OperandDim> loop,
                            StringRef name,
                            function_ref<std::string(Value)> nameArray);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_HOST_IR_HOST_H
