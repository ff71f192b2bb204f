//===- TunedOp.h - What the tuner asks of an op ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_TUNEDOP_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_TUNEDOP_H

#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"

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

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_TUNEDOP_H
