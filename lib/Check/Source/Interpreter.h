//===- Interpreter.h - What a function computes ---------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_INTERPRETER_H
#define TENSORCORE_CHECK_SOURCE_INTERPRETER_H

#include "Check/Source/Environment.h"
#include "Dialect/Frontend/Frontend.h"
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

/// The softmax of `input` along `dim`, rounded to `format`.
Array evaluateSoftmax(Store &store, const Array &input, size_t dim,
                      const FloatFormat *format);

Array evaluatePacking(Environment &environment, linalg::PackOp op);
Array evaluatePacking(Environment &environment, linalg::UnPackOp op);

/// The results of an op that the compiler has accepted.
SmallVector<Array, 1> evaluateFrontendOp(Environment &environment,
                                         const FrontendOp &op);

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_INTERPRETER_H
