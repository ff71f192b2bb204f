//===- TunedRanges.h - The variants that have been tuned ------------------===//
//
// A tuning result is found by its variant's range. So once an op has been
// tuned, its variants keep those ranges, wherever the cost model would now cut
// them.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SCHEDULE_TUNEDRANGES_H
#define TENSORCORE_SCHEDULE_TUNEDRANGES_H

#include "Schedule/KernelFamily.h"
#include <set>

namespace mlir::tensorcore {

class TunedRanges {
public:
  /// Lists the results of `gpu` in the database in the folder `database`.
  /// Either may be empty. The database is read only if `find` is called.
  TunedRanges(StringRef database, StringRef gpu)
      : database(database), gpu(gpu) {}

  /// The ranges of sizes for which variants of the op have results. They lie
  /// within the op's own sizes, and do not overlap.
  SmallVector<SizeBounds> find(const KernelFamily &family,
                               const Policy &policy);

private:
  std::string database, gpu;
  /// The problems of the results, by what they say apart from their ranges.
  std::optional<llvm::StringMap<std::set<std::string>>> problems;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_TUNEDRANGES_H
