//===- Tuning.h - What the tuner asks of an op ----------------------------===//

#ifndef TENSORCORE_SCHEDULE_TUNING_H
#define TENSORCORE_SCHEDULE_TUNING_H

#include "Schedule/KernelFamily.h"
#include "Schedule/TuningDatabase.h"

namespace mlir::tensorcore {

/// Everything that decides an op's best schedule on a given GPU, in one line.
/// The op's instruction must have been selected.
std::string describeProblem(const KernelFamily &family, const Policy &policy);

/// The keys whose results apply to the op, the best match first. Results for
/// time serve any objective, and those for an undivided op serve its variants.
SmallVector<TuningKey> listTuningKeys(const KernelFamily &family,
                                      const Policy &policy, StringRef gpu,
                                      Objective objective);

// `KernelFamily::describeForTuning` can use the next two functions.

/// Writes the op's attributes, apart from its bounds and any named `skipped`.
void describeProperties(raw_ostream &os, Operation *op, StringRef skipped = {});

/// Writes the names of a region's ops, apart from constants and `skipped` ones.
void describeRegion(raw_ostream &os, StringRef name, Region &region,
                    function_ref<bool(Operation *)> skipped = {});

/// Up to `count` schedules that are worth timing. Reports an op that has none.
SmallVector<ScheduleAttr> listSchedules(ScheduledOp op, const Policy &policy,
                                        int64_t count);

/// Adds the fields of `schedule` to those that `op` has. Fails in silence, with
/// `op` as it was, if that gives no schedule which `policy` allows.
LogicalResult applySchedule(ScheduledOp op, StringRef schedule,
                            const Policy &policy);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_TUNING_H
