//===- Tuning.h - Tuning at a terminal ------------------------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_TUNING_H
#define TENSORCORE_TOOLS_TC_RUN_TUNING_H

#include "Tuner/Tuner.h"

namespace mlir::tensorcore {

/// Runs `tune` with a progress bar. Ctrl-C cancels the tuning, and sets
/// `interrupted`.
bool tuneAtTerminal(ModuleOp module, const PipelineOptions &options,
                    const Testbed &testbed, bool &interrupted);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_TUNING_H
