//===- CostModel.h - Predicted times of schedules -------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_COSTMODEL_H
#define TENSORCORE_KERNELS_GEMM_COSTMODEL_H

#include "Kernels/Gemm/Config.h"
#include "Schedule/Calibration.h"

namespace mlir::tensorcore {

struct Prediction {
  double seconds;
  /// The resource that limits the main loop.
  StringRef bound;
  /// How many tiles, or parts of tiles, the busiest block computes.
  int64_t waves;
};

/// For a call of `sizes`. Both they and `problem` are the op's own, whatever
/// the schedule swaps.
Prediction predict(const Problem &problem, Sizes sizes,
                   const Schedule &schedule, const Calibration &calibration);

/// The band height at which one wave of tiles reads the least.
int64_t chooseRaster(const Problem &problem, const Schedule &schedule);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_COSTMODEL_H
