//===- Passes.h - Passes that decide --------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The category of the analysis remarks in which passes give their reasons.
inline constexpr llvm::StringLiteral kRemarkCategory = "tensorcore";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H
