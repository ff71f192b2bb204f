//===- SourceOps.h - Errors that name what the user wrote -----------------===//

#ifndef TENSORCORE_BUILDER_SOURCEOPS_H
#define TENSORCORE_BUILDER_SOURCEOPS_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore {

/// Records the name of `op` in its location, which the ops that replace it
/// inherit.
void recordSourceName(Operation *op);

/// The name of the source's op that `op` was made from, in quotes.
std::string getSourceName(Operation *op);

/// Starts the error "'name' cannot be compiled ", for the source's op.
InFlightDiagnostic emitRefusal(Operation *op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_SOURCEOPS_H
