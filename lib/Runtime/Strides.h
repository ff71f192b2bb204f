//===- Strides.h - Strides for a copy of an array -------------------------===//

#ifndef TENSORCORE_RUNTIME_STRIDES_H
#define TENSORCORE_RUNTIME_STRIDES_H

#include "tensorcore-c/Array.h"

#include <algorithm>

namespace mlir::tensorcore::runtime {

/// Fills in the dynamic strides, from the last dimension to the first, so that
/// each steps over everything laid out so far. Each is 1 or a multiple of
/// `unit`.
inline void completeStrides(int64_t rank, const int64_t *sizes,
                            int64_t *strides, int64_t unit = 1) {
  // A call refuses an array that is too large, so this only avoids overflow.
  constexpr int64_t kCap = INT64_MAX / 2;
  int64_t span = 1;
  auto extend = [&](int64_t dim) {
    int64_t steps = std::max<int64_t>(sizes[dim], 1) - 1,
            step = std::max(strides[dim], -strides[dim]);
    span = step && steps > (kCap - span) / step ? kCap : span + steps * step;
  };
  for (int64_t dim = 0; dim < rank; ++dim)
    if (strides[dim] != TC_DYNAMIC)
      extend(dim);
  for (int64_t dim = rank - 1; dim >= 0; --dim) {
    if (strides[dim] != TC_DYNAMIC)
      continue;
    strides[dim] = span == 1 ? 1 : (span + unit - 1) / unit * unit;
    extend(dim);
  }
}

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_STRIDES_H
