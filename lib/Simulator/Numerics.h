//===- Numerics.h - The arithmetic of tensor cores ------------------------===//

#ifndef TENSORCORE_LIB_SIMULATOR_NUMERICS_H
#define TENSORCORE_LIB_SIMULATOR_NUMERICS_H

#include <cstddef>

namespace mlir::tensorcore::sim {

/// Converts `count` packed elements to f32, exactly.
using Widen = void (*)(const void *from, float *to, size_t count);

void widenF16(const void *from, float *to, size_t count);
void widenBF16(const void *from, float *to, size_t count);

/// Adds the product of `a`, m by k, and `b`, k by n, to `d`. All are row-major,
/// m is a multiple of 4, and n of 8. Sums are f32, in the order of k.
void multiplyAdd(const float *a, const float *b, float *d, size_t m, size_t n,
                 size_t k);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_LIB_SIMULATOR_NUMERICS_H
