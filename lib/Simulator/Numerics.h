//===- Numerics.h - The arithmetic of tensor cores ------------------------===//

#ifndef TENSORCORE_SIMULATOR_NUMERICS_H
#define TENSORCORE_SIMULATOR_NUMERICS_H

#include "mlir/IR/Types.h"

namespace mlir::tensorcore::sim {

enum class Format : uint8_t { F16, BF16, TF32, E4M3, E5M2, S8, U8, F64 };

std::optional<Format> getFormat(Type type);
size_t getBytes(Format format);

/// Converts `count` packed elements, which are not f64, to f32. The conversion
/// is exact, but TF32 ignores the low bits of its words.
void widen(Format format, const void *from, float *to, size_t count);

/// Rounds f32 values to TF32 in place, to nearest even.
void roundWordsToTF32(void *words, size_t count);

/// One instruction's matrices, all row-major. m is a multiple of 4, and n of 8.
struct MmaMatrices {
  /// The format of either operand. With integers, `d` holds the bits of i32s.
  Format format;
  const float *a, *b;
  float *d;
  /// `a` is m by k.
  size_t m, n, k;
  /// If `a` is sparse, the row of `b` that each of its elements multiplies.
  const uint8_t *bRows = nullptr;
};

/// Computes D += A * B. With fp8 operands, accumulation loses bits as it does
/// in hardware. With other floats it rounds to nearest, where the hardware
/// rounds toward zero.
void multiplyAdd(const MmaMatrices &mma);

/// Computes the `bRows` of 16 rows of a sparse A from the 2:4 metadata of a
/// warp's lanes. Fails if the two indices of a group are not in rising order.
bool decodeMetadata(Format format, ArrayRef<uint32_t> metadata,
                    unsigned selector, uint8_t *bRows);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_NUMERICS_H
