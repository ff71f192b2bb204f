//===- Sweep.h - Measured times of schedules --------------------*- C++ -*-===//

#ifndef TENSORCORE_TOOLS_TC_CALIBRATE_SWEEP_H
#define TENSORCORE_TOOLS_TC_CALIBRATE_SWEEP_H

#include "Products.h"

namespace mlir::tensorcore {

struct TimedSchedule {
  Schedule schedule;
  double seconds;
};

struct SweptProduct {
  std::string id;
  Problem problem;
  std::vector<TimedSchedule> timed;
  /// Of the fastest of those, and of the compiler's choice during the sweep.
  double bestSeconds, chosenSeconds;
};

/// Adds the products in a sweep's log, whose format is in docs/benchmarks.md.
llvm::Error readSweep(MLIRContext &context, StringRef path,
                      std::vector<SweptProduct> &products);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_CALIBRATE_SWEEP_H
