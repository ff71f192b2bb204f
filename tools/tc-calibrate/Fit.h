//===- Fit.h - Fitting the cost model to a sweep ----------------*- C++ -*-===//

#ifndef TENSORCORE_TOOLS_TC_CALIBRATE_FIT_H
#define TENSORCORE_TOOLS_TC_CALIBRATE_FIT_H

#include "Sweep.h"

namespace mlir::tensorcore {

/// The constants near `start` that best predict and rank the measured times.
Calibration fit(ArrayRef<SweptOp> ops, const Calibration &start);

/// Prints the model's error and regret for each op, and then their means.
void printJudgment(ArrayRef<SweptOp> ops, const Calibration &calibration,
                   raw_ostream &os);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_CALIBRATE_FIT_H
