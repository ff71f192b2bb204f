//===- Energy.h - Power, from a counter that moves in steps ---------------===//

#ifndef TENSORCORE_TUNER_ENERGY_H
#define TENSORCORE_TUNER_ENERGY_H

#include "Runtime/Device.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore::tuner {

/// Replays `graph`, which takes about `replaySeconds`, for at least `window`
/// seconds. Gives the joules of one replay.
llvm::Expected<double> measureEnergy(runtime::Device &device,
                                     runtime::Graph &graph,
                                     double replaySeconds, double window);

} // namespace mlir::tensorcore::tuner

#endif // TENSORCORE_TUNER_ENERGY_H
