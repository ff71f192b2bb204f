//===- Passes.h - Passes that decide --------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The category of the analysis remarks in which passes give their reasons.
inline constexpr llvm::StringLiteral kRemarkCategory = "tensorcore";

/// The 16-bit type for f32 data. `Auto` is bf16, or f16 where the chip lacks
/// it.
enum class PreferredType : uint8_t { Auto, BF16, F16 };

/// What that means for the target of `op`.
Type getPreferredType(Operation *op, PreferredType preferred);

/// What the tuner makes least.
enum class Objective : uint8_t { Time, Energy };

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H
