//===- FailureRecord.h - What a kernel writes when a check fails ----------===//
//
// Kernels in object files and launch descriptions hold this layout, so it never
// changes. docs/launches.md describes it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_ABI_FAILURERECORD_H
#define TENSORCORE_ABI_FAILURERECORD_H

#include <cstdint>

namespace mlir::tensorcore::runtime {

struct FailureRecord {
  static constexpr int64_t kMaxValues = 3;

  /// Of the first check that failed, or 0.
  int64_t code = 0;
  /// How many of the values that check has.
  int64_t count = 0;
  int64_t values[kMaxValues] = {};
  /// If it is not null, the kernel stores 1 there, after all else. The word is
  /// in the host's memory, so that looking at it costs a call nothing.
  int64_t *flag = nullptr;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_ABI_FAILURERECORD_H
