//===- Interpreter.h - What a function computes ---------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_INTERPRETER_H
#define TENSORCORE_CHECK_SOURCE_INTERPRETER_H

#include "Check/Source/Environment.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore::source {

/// Returns the results of a call, and updates the contents of its memrefs.
/// Sizes and branches are evaluated eagerly, and elements on demand.
SmallVector<Array, 1> interpret(Environment &environment, func::FuncOp function,
                                ArrayRef<Array> arguments);

/// The contents of the destination `init` after `op`.
Array evaluateOutput(Environment &environment, linalg::LinalgOp op,
                     OpOperand &init);

Array evaluateSoftmax(Environment &environment, linalg::SoftmaxOp op);

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_INTERPRETER_H
