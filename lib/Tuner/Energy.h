//===- Energy.h - Measuring with the GPU's energy counter -----------------===//

#ifndef TENSORCORE_TUNER_ENERGY_H
#define TENSORCORE_TUNER_ENERGY_H

#include "Runtime/Device.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore::tuner {

/// Replays `graph`, which takes about `replaySeconds`, for at least `window`
/// seconds. Returns the joules of one replay.
llvm::Expected<double> measureEnergy(runtime::Device &device,
                                     runtime::Graph &graph,
                                     double replaySeconds, double window);

} // namespace mlir::tensorcore::tuner

#endif // TENSORCORE_TUNER_ENERGY_H
