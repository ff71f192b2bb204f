//===- Search.h - Finding the best legal schedule -------------------------===//

#ifndef TENSORCORE_SCHEDULE_SEARCH_H
#define TENSORCORE_SCHEDULE_SEARCH_H

#include "Kernels/Gemm/CostModel.h"

namespace mlir::tensorcore {

/// What the user asks of every schedule.
struct Policy {
  int64_t workspaceLimit = INT64_MAX;
  bool batchInvariant = false;
  Calibration calibration;

  /// Whether the order of a sum must not depend on M. A filter's gradient sums
  /// over the batch, and so has nothing to keep.
  bool keepsOrder(const Problem &problem) const {
    return batchInvariant && problem.pixels != &Sizes::k;
  }
};

/// Whether it is a `ScheduledOp` that gets no plain kernel.
bool takesSchedule(Operation *op);

// These take the op's own problem.

/// The legal schedules that agree with the op's pinned fields. If there is
/// none, reports why.
FailureOr<SmallVector<Schedule>>
findSchedules(ContractionOp op, const Problem &problem, const Policy &policy);

/// For each schedule and each of `samples`, its time over that of the best.
std::vector<SmallVector<float>>
compareSchedules(const Problem &problem, ArrayRef<Schedule> schedules,
                 ArrayRef<Sizes> samples, const Calibration &calibration);

/// The legal schedules, the fastest first. For dynamic sizes that is the one
/// which, on average, is closest to each size's best.
FailureOr<SmallVector<Schedule>>
rankSchedules(ContractionOp op, const Problem &problem, const Policy &policy);

/// The schedule of an op on which every decision up to `last` is recorded.
/// Later fields get the values that their passes would choose.
FailureOr<Schedule> readSchedule(ContractionOp op, const Problem &problem,
                                 Decision last);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_SEARCH_H
