//===- Passes.h - Passes that lower ---------------------------------------===//

#ifndef TENSORCORE_CONVERSION_PASSES_H
#define TENSORCORE_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tensorcore {

/// The name of the host function that the function `name` becomes.
std::string getHostFunctionName(StringRef name);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Conversion/Passes.h.inc"

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_PASSES_H
