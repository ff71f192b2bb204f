//===- Structured.h - What linalg ops compute -----------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_STRUCTURED_H
#define TENSORCORE_CHECK_SOURCE_STRUCTURED_H

#include "Check/Source/Environment.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore::source {

/// The contents of the destination `init` after `op`.
Array evaluateOutput(Environment &environment, linalg::LinalgOp op,
                     OpOperand &init);

Array evaluateSoftmax(Environment &environment, linalg::SoftmaxOp op);

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_STRUCTURED_H
