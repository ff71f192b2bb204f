//===- Passes.h - Passes on the tensorcore dialect ------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tensorcore {

/// The 16-bit type for f32 data. `Auto` is bf16, or f16 where the chip lacks
/// it.
enum class PreferredType : uint8_t { Auto, BF16, F16 };

/// Resolves `preferred` to a type for the target of `op`.
Type getPreferredType(Operation *op, PreferredType preferred);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Dialect/TensorCore/Transforms/Passes.h.inc"

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_H
