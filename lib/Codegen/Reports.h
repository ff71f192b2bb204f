//===- Reports.h - From a kernel's checks to its reports ------------------===//

#ifndef TENSORCORE_CODEGEN_REPORTS_H
#define TENSORCORE_CODEGEN_REPORTS_H

#include "mlir/IR/Builders.h"

namespace mlir::tensorcore::tile {

/// Replaces each `require` in `kernel` by code that reports its failure, and
/// declares the checks at `host`. A kernel with no checks is left unchanged.
void reportChecks(ImplicitLocOpBuilder &host, Operation *kernel);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CODEGEN_REPORTS_H
