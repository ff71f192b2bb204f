//===- Numerics.h - The arithmetic of tensor cores ------------------------===//

#ifndef TENSORCORE_SIMULATOR_NUMERICS_H
#define TENSORCORE_SIMULATOR_NUMERICS_H

#include "mlir/IR/Types.h"

namespace mlir::tensorcore::sim {

enum class Format : uint8_t { F16, BF16, TF32, E4M3, E5M2, S8, U8, F64 };

std::optional<Format> getFormat(Type type);
size_t getBytes(Format format);

/// Converts `count` packed elements, which are not f64, to f32. That is exact,
/// but TF32 ignores the low bits of its words.
void widen(Format format, const void *from, float *to, size_t count);

/// In place, to nearest even.
void roundWordsToTF32(void *words, size_t count);

/// One instruction's matrices, all row-major. m is a multiple of 4, and n of 8.
struct Product {
  /// Of either factor. With integers, `d` holds the bits of i32s.
  Format format;
  const float *a, *b;
  float *d;
  /// `a` is m by k.
  size_t m, n, k;
  /// If `a` is sparse, the row of `b` that each of its elements meets.
  const uint8_t *places = nullptr;
};

/// Adds the product to `d`. Sums of 8-bit floats lose bits as the hardware's
/// do. Sums of other floats round to nearest, where the hardware rounds toward
/// zero.
void multiplyAdd(const Product &product);

/// Fills in the `places` of 16 rows of a sparse A, from the metadata of a
/// warp's lanes. Fails if two places of a group are not in rising order.
bool decodePlaces(Format format, ArrayRef<uint32_t> metadata, unsigned selector,
                  uint8_t *places);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_NUMERICS_H
