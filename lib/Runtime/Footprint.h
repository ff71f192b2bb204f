//===- Footprint.h - The bytes that an array occupies ---------------------===//

#ifndef TENSORCORE_RUNTIME_FOOTPRINT_H
#define TENSORCORE_RUNTIME_FOOTPRINT_H

#include <cstdint>
#include <utility>

namespace mlir::tensorcore::runtime {

/// An array that is not empty, and spans fewer than `kMaxElements`.
struct Footprint {
  /// The address of the first element.
  uintptr_t address;
  int64_t elementBytes, rank;
  /// The sizes and strides are in elements, and are not owned.
  const int64_t *sizes, *strides;

  /// The addresses of the lowest byte and of the highest.
  std::pair<uintptr_t, uintptr_t> getEnds() const;

  /// Both overlap tests are exact, except that they conservatively return true
  /// if pathological strides exhaust the search budget.
  bool overlaps(const Footprint &other) const;
  bool overlapsItself() const;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_FOOTPRINT_H
