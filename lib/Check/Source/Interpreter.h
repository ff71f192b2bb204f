//===- Interpreter.h - What a function computes ---------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_INTERPRETER_H
#define TENSORCORE_CHECK_SOURCE_INTERPRETER_H

#include "Check/Source/Environment.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore::source {

/// Returns the results of a call, and updates the contents of its memrefs.
/// Sizes and branches are evaluated eagerly, and elements on demand.
SmallVector<Array, 1> interpret(Environment &environment, func::FuncOp function,
                                ArrayRef<Array> arguments);

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_INTERPRETER_H
