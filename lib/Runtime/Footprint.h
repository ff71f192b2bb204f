//===- Footprint.h - The bytes that an array occupies ---------------------===//

#ifndef TENSORCORE_RUNTIME_FOOTPRINT_H
#define TENSORCORE_RUNTIME_FOOTPRINT_H

#include <cstdint>

namespace mlir::tensorcore::runtime {

/// An array that is not empty, and spans fewer than `kMaxElements`.
struct Footprint {
  /// Of the first element.
  uintptr_t address;
  int64_t elementBytes, rank;
  /// In elements. They are borrowed.
  const int64_t *sizes, *strides;

  /// Both are exact, except that they give up on strides that are interleaved
  /// beyond reason, and say yes.
  bool overlaps(const Footprint &other) const;
  bool overlapsItself() const;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_FOOTPRINT_H
