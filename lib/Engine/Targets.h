//===- Targets.h - Which GPU a compile is for -----------------------------===//

#ifndef TENSORCORE_ENGINE_TARGETS_H
#define TENSORCORE_ENGINE_TARGETS_H

#include "Engine/Program.h"

namespace mlir::tensorcore {

/// The models that have results in the options' database, or only the one that
/// they name.
std::vector<TunedGPU> listTunedGPUs(const PipelineOptions &options);

/// Gives the request's options what neither they nor the module say. That comes
/// from the device, or else from a GPU that has tuning results.
LogicalResult completeTarget(ModuleOp module, CompileRequest &request);

/// Refuses to time one GPU and to store the results as another's.
LogicalResult checkTunedTarget(ModuleOp module, const CompileRequest &request);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_TARGETS_H
