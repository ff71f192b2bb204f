//===- Sweep.h - Measured times of schedules --------------------*- C++ -*-===//

#ifndef TENSORCORE_TOOLS_TC_CALIBRATE_SWEEP_H
#define TENSORCORE_TOOLS_TC_CALIBRATE_SWEEP_H

#include "Ranking.h"

namespace mlir::tensorcore {

struct TimedSchedule {
  Schedule schedule;
  double seconds;
};

struct SweptOp {
  std::string id;
  RankedOp op;
  std::vector<TimedSchedule> timed;
  /// The time of the fastest schedule, and that of the compiler's own choice.
  double bestSeconds, chosenSeconds;
};

/// Adds the ops in a sweep's log, whose format is in
/// docs/reference/benchmarks.md.
llvm::Error readSweep(MLIRContext &context, StringRef path,
                      std::vector<SweptOp> &ops);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_CALIBRATE_SWEEP_H
