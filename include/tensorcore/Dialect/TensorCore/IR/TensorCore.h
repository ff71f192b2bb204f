//===- TensorCore.h - The tensorcore dialect ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCORE_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCORE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "tensorcore/Hardware/Instruction.h"

#include "tensorcore/Dialect/TensorCore/IR/TensorCoreDialect.h.inc"
#include "tensorcore/Dialect/TensorCore/IR/TensorCoreEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tensorcore/Dialect/TensorCore/IR/TensorCoreAttrs.h.inc"

#define GET_OP_CLASSES
#include "tensorcore/Dialect/TensorCore/IR/TensorCoreOps.h.inc"

namespace mlir::tensorcore {

/// A resolved `#tensorcore.target`.
struct Target {
  const Chip *chip;
  int64_t smCount;
};

/// The target of the closest module, from `op` outwards, that has one.
Target getTarget(Operation *op);

/// The hardware tables' name for `type`, if they have one.
std::optional<ElementType> getHardwareType(Type type);

/// Lets `one-shot-bufferize` handle the dialect's ops.
void registerBufferizationModels(DialectRegistry &registry);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCORE_H
