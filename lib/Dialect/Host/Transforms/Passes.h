//===- Passes.h - Passes on host functions --------------------------------===//

#ifndef TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_H
#define TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tensorcore::host {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Dialect/Host/Transforms/Passes.h.inc"

} // namespace mlir::tensorcore::host

#endif // TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_H
