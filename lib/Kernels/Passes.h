//===- Passes.h - Passes of single kernel families ------------------------===//

#ifndef TENSORCORE_KERNELS_PASSES_H
#define TENSORCORE_KERNELS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tensorcore {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Kernels/Passes.h.inc"

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_PASSES_H
