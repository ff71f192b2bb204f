//===- Passes.h - Passes that choose schedules ----------------------------===//

#ifndef TENSORCORE_SCHEDULE_PASSES_H
#define TENSORCORE_SCHEDULE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tensorcore {

/// What the tuner minimizes.
enum class Objective : uint8_t { Time, Energy };

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Schedule/Passes.h.inc"

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_PASSES_H
