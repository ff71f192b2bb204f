//===- FailureRecord.h - What a kernel writes when a check fails ----------===//
//
// This layout is compiled into object files and launch descriptions, so it must
// never change. docs/reference/launches.md describes it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_ABI_FAILURERECORD_H
#define TENSORCORE_ABI_FAILURERECORD_H

#include <cstdint>

namespace mlir::tensorcore::runtime {

struct FailureRecord {
  static constexpr int64_t kMaxValues = 3;

  /// The code of the first check that failed, or 0.
  int64_t code = 0;
  /// The number of `values` that the failed check reports.
  int64_t count = 0;
  int64_t values[kMaxValues] = {};
  /// If `flag` is not null, the kernel stores 1 there after writing the rest of
  /// the record. The word is in host memory, so a call can poll it for free.
  int64_t *flag = nullptr;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_ABI_FAILURERECORD_H
