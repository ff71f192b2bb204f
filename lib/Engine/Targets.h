//===- Targets.h - Which GPU a compile is for -----------------------------===//

#ifndef TENSORCORE_ENGINE_TARGETS_H
#define TENSORCORE_ENGINE_TARGETS_H

#include "Engine/Program.h"

namespace mlir::tensorcore {

/// Lists the GPU models that have results in the tuning database. If the
/// options name a GPU, lists only that one.
std::vector<TunedGPU> listTunedGPUs(const PipelineOptions &options);

/// Fills in the parts of the target that neither the options nor the module
/// give. They come from the device, or else from a GPU that has tuning results.
LogicalResult completeTarget(ModuleOp module, CompileRequest &request);

/// Fails if tuning would time one GPU and store the results for another.
LogicalResult checkTunedTarget(ModuleOp module, const CompileRequest &request);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_TARGETS_H
