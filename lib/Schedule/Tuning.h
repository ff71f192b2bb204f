//===- Tuning.h - What the tuner asks of an op ----------------------------===//

#ifndef TENSORCORE_SCHEDULE_TUNING_H
#define TENSORCORE_SCHEDULE_TUNING_H

#include "Schedule/Search.h"

namespace mlir::tensorcore {

/// All that decides an op's best schedule on a given GPU, in one line. These
/// take ops whose instruction has been selected.
std::string describeProblem(ScheduledOp op, const Policy &policy);

/// The cost model's best, or fewer. Reports an op that has none.
SmallVector<ScheduleAttr> listSchedules(ScheduledOp op, const Policy &policy,
                                        int64_t count);

/// Adds the fields of `schedule` to those that `op` has. Fails in silence, with
/// `op` as it was, if that gives no schedule which `policy` allows.
LogicalResult applySchedule(ScheduledOp op, StringRef schedule,
                            const Policy &policy);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_TUNING_H
