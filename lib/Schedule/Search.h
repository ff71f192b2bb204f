//===- Search.h - Finding the best legal schedule -------------------------===//

#ifndef TENSORCORE_SCHEDULE_SEARCH_H
#define TENSORCORE_SCHEDULE_SEARCH_H

#include "Schedule/Calibration.h"
#include "Schedule/Schedule.h"
#include "Schedule/Sizes.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore {

class KernelFamily;

/// What the user asks of every schedule.
struct Policy {
  /// Reads the `calibration` file, or reports why it cannot.
  static FailureOr<Policy> read(ModuleOp module, int64_t workspaceLimit,
                                bool batchInvariant, StringRef calibration);

  int64_t workspaceLimit = INT64_MAX;
  bool batchInvariant = false;
  Calibration calibration = {};
  /// What `putContendersFirst` has found. A model repeats its layers.
  mutable llvm::StringMap<SmallVector<unsigned, 0>> contenders = {};
};

/// Applies the rules of legality in order, and keeps the first that is broken.
class Rules {
public:
  /// Returns whether every rule so far holds.
  template <typename... Args>
  bool require(bool holds, const char *format, Args &&...args) {
    if (!holds && hold())
      broken = llvm::formatv(format, std::forward<Args>(args)...);
    passed += hold();
    return hold();
  }

  bool hold() const { return broken.empty(); }

  /// Reports the broken rule as the reason why `op` has no schedule.
  InFlightDiagnostic report(Operation *op) const {
    return emitError(op->getLoc(), "the schedule does not fit: ") << broken;
  }

  unsigned passed = 0;
  std::string broken;
};

/// What a family's enumeration has found.
struct Candidates {
  /// Returns whether the rules hold, and remembers the closest miss.
  bool accept(const Rules &rules) {
    if (!rules.hold() && (closest.hold() || rules.passed > closest.passed))
      closest = rules;
    return rules.hold();
  }

  SmallVector<Schedule> legal;
  /// The rejected schedule that passed the most rules says best what stands in
  /// the way.
  Rules closest;
};

/// The pinned value if there is one, and otherwise the `usual` ones.
template <typename T>
SmallVector<T> listChoices(std::optional<T> pinned, ArrayRef<T> usual) {
  return pinned ? SmallVector<T>{*pinned} : SmallVector<T>(usual);
}

/// The same for one number of a field that is a list.
inline SmallVector<int64_t> listChoices(ArrayRef<int64_t> pinned, size_t index,
                                        ArrayRef<int64_t> usual) {
  return SmallVector<int64_t>(pinned.empty() ? usual : pinned.slice(index, 1));
}

/// The legal schedules that agree with the op's pinned fields. If there is
/// none, it reports why.
FailureOr<SmallVector<Schedule>> findSchedules(const KernelFamily &family,
                                               const Policy &policy);

/// For each schedule and each of `samples`, its time over that of the best.
std::vector<SmallVector<float>> compareSchedules(const KernelFamily &family,
                                                 ArrayRef<Schedule> schedules,
                                                 ArrayRef<Sizes> samples,
                                                 const Policy &policy);

/// What the schedules that are compared over dynamic sizes compete for.
enum class Contest : uint8_t { BestForSomeSize, BestOnAverage };

/// Moves the schedules that do best at a few sizes to the front of `schedules`,
/// and returns how many they are. Only those are worth predicting for many
/// sizes.
size_t putContendersFirst(const KernelFamily &family,
                          MutableArrayRef<Schedule> schedules, Contest contest,
                          const Policy &policy);

/// The legal schedules, the fastest first. For dynamic sizes that is the one
/// which, on average, is closest to each size's best. Schedules that
/// are no contenders follow in any order.
FailureOr<SmallVector<Schedule>> rankSchedules(const KernelFamily &family,
                                               const Policy &policy);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_SEARCH_H
