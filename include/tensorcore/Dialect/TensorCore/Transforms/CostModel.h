//===- CostModel.h - Predicting a kernel's time ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_COSTMODEL_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_COSTMODEL_H

#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"

namespace mlir::tensorcore {

struct Prediction {
  double seconds;
  /// The resource that limits the main loop.
  StringRef bound;
  /// How many tiles the busiest block computes.
  int64_t waves;
};

Prediction predict(const Problem &problem, const Schedule &schedule);

/// What `predict` gives for unified warps, whose instructions are synchronous.
Prediction predictUnified(const Problem &problem, const Schedule &schedule);

/// The band height at which one wave of tiles reads the least.
int64_t chooseRaster(const Problem &problem, const Schedule &schedule);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_COSTMODEL_H
