//===- TuningDatabase.h - Schedules that were measured --------------------===//
//
// Each result is a file of its own, which is replaced in one step. Readers
// therefore need no lock. Writers of one key run one at a time, and the better
// result stays.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SCHEDULE_TUNINGDATABASE_H
#define TENSORCORE_SCHEDULE_TUNINGDATABASE_H

#include "Hardware/Chip.h"
#include "Schedule/Passes.h"

namespace mlir::tensorcore {

struct TuningKey {
  /// The GPU model, as the driver names it.
  std::string gpu;
  /// The result of `describeProblem`.
  std::string problem;
  Objective objective = Objective::Time;
};

struct TuningResult {
  TuningKey key;
  /// The target that was compiled for. A dynamic op's variants depend on it.
  std::string chip;
  Card card;
  /// A `#tensorcore.schedule`.
  std::string schedule;
  /// The time and the energy of one call. Only the energy objective has joules.
  double seconds = 0, joules = 0;
  /// How many of the cost model's best schedules were tried.
  int64_t candidates = 0;

  /// Whether this result should replace `other`, which has the same key.
  bool supersedes(const TuningResult &other) const;
};

/// The database's files, and those that are exported, have this one format.
std::string printTuningResults(ArrayRef<TuningResult> results);
llvm::Expected<std::vector<TuningResult>> readTuningResults(StringRef path);

class TuningDatabase {
public:
  explicit TuningDatabase(StringRef folder) : folder(folder) {}

  /// The file that holds the key's result, if there is one.
  std::string getPath(const TuningKey &key) const;

  llvm::Expected<std::optional<TuningResult>> find(const TuningKey &key) const;

  /// Finds the result that a new one for `key` must beat. Unlike `find`, this
  /// takes a damaged file for no result.
  llvm::Expected<std::optional<TuningResult>>
  findRival(const TuningKey &key) const;

  /// Stores `result`, unless its rival is as good and `counts` accepts that
  /// rival. Returns whether `result` is now on the disk.
  llvm::Expected<bool>
  offer(const TuningResult &result,
        function_ref<bool(const TuningResult &)> counts = {}) const;

  /// Visits every result, and then reports the files that cannot be read.
  llvm::Error walk(function_ref<void(const TuningResult &)> visit) const;

  /// Deletes the results, and returns the files that only have the name of one.
  llvm::Expected<std::vector<std::string>> clear() const;

  /// The files that have the name of a result.
  llvm::Expected<std::vector<std::string>> listFiles() const;

private:
  std::string folder;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_TUNINGDATABASE_H
