//===- Search.h - Finding a schedule --------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SEARCH_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SEARCH_H

#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"

namespace mlir::tensorcore {

/// Why a schedule cannot run.
struct Rejection {
  /// How many rules it passed first. Among rejected schedules, the one that
  /// came furthest says best what stands in the way.
  unsigned progress;
  std::string reason;
};

/// Checks the rules that need only `tile`, `warps`, `roles` and `cluster`.
std::optional<Rejection> checkTiles(const Problem &problem,
                                    const Schedule &schedule);

/// Checks the remaining rules, on a schedule that passed `checkTiles`.
std::optional<Rejection> checkResources(const Problem &problem,
                                        const Schedule &schedule);

/// The legal schedules that agree with the op's pinned fields, the fastest
/// first. If there is none, reports why.
FailureOr<SmallVector<Schedule>> rankSchedules(GemmOp op,
                                               const Problem &problem);

/// The schedule of an op on which every decision up to `last` is recorded.
/// Later fields get the values that their passes would choose.
FailureOr<Schedule> readSchedule(GemmOp op, const Problem &problem,
                                 Decision last);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SEARCH_H
