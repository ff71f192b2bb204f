//===- Numerics.cpp - The arithmetic of tensor cores ----------------------===//

#include "Simulator/Numerics.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/bit.h"

#include <cmath>
#include <cstdint>
#include <cstring>

using namespace mlir;
using namespace mlir::tensorcore;
using sim::Format;

std::optional<Format> sim::getFormat(Type type) {
  for (auto [matches, format] : {std::pair(type.isF16(), Format::F16),
                                 {type.isBF16(), Format::BF16},
                                 {type.isTF32(), Format::TF32},
                                 {isa<Float8E4M3FNType>(type), Format::E4M3},
                                 {isa<Float8E5M2Type>(type), Format::E5M2},
                                 {type.isSignlessInteger(8), Format::S8},
                                 {type.isUnsignedInteger(8), Format::U8},
                                 {type.isF64(), Format::F64}})
    if (matches)
      return format;
  return std::nullopt;
}

size_t sim::getBytes(Format format) {
  return std::array<size_t, 8>{2, 2, 4, 1, 1, 1, 1, 8}[size_t(format)];
}

static float decodeHalf(uint32_t half) {
  uint32_t magnitude = half & 0x7fff;
  // Scaling by the difference of the biases also normalizes subnormals.
  auto bits = llvm::bit_cast<uint32_t>(llvm::bit_cast<float>(magnitude << 13) *
                                       0x1p112F);
  bits |= magnitude >= 0x7c00 ? 0x7f800000 : 0;
  return llvm::bit_cast<float>(bits | (half & 0x8000) << 16);
}

static float decodeE4M3(uint32_t byte) {
  uint32_t magnitude = byte & 0x7f;
  return magnitude == 0x7f
             ? NAN
             : decodeHalf((byte & 0x80) << 8 | magnitude << 7) * 256;
}

template <typename Bits, typename Decode>
static void decodeEach(const void *from, float *to, size_t count,
                       Decode decode) {
  for (size_t index = 0; index < count; ++index) {
    Bits bits;
    std::memcpy(&bits, static_cast<const char *>(from) + index * sizeof(bits),
                sizeof(bits));
    to[index] = decode(bits);
  }
}

void sim::widen(Format format, const void *from, float *to, size_t count) {
  auto toFloat = [](auto integer) { return float(integer); };
  switch (format) {
  case Format::F16:
    return decodeEach<uint16_t>(from, to, count,
                                [](uint32_t bits) { return decodeHalf(bits); });
  case Format::BF16:
    return decodeEach<uint16_t>(from, to, count, [](uint32_t bits) {
      return llvm::bit_cast<float>(bits << 16);
    });
  case Format::TF32:
    return decodeEach<uint32_t>(from, to, count, [](uint32_t bits) {
      return llvm::bit_cast<float>(bits >> 13 << 13);
    });
  case Format::E4M3:
    return decodeEach<uint8_t>(from, to, count, decodeE4M3);
  case Format::E5M2:
    return decodeEach<uint8_t>(
        from, to, count, [](uint32_t bits) { return decodeHalf(bits << 8); });
  case Format::S8:
    return decodeEach<int8_t>(from, to, count, toFloat);
  case Format::U8:
    return decodeEach<uint8_t>(from, to, count, toFloat);
  case Format::F64:
    llvm_unreachable("an f64 is no f32");
  }
}

void sim::roundWordsToTF32(void *words, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    float value = 0;
    void *word = static_cast<char *>(words) + index * sizeof(value);
    std::memcpy(&value, word, sizeof(value));
    if (std::isfinite(value) && value != 0) {
      int unit = std::max(std::ilogb(value), -126) - 10;
      value = std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
    }
    value = std::isnan(value) ? NAN : value;
    std::memcpy(word, &value, sizeof(value));
  }
}

bool sim::decodeMetadata(Format format, ArrayRef<uint32_t> metadata,
                         unsigned selector, uint8_t *bRows) {
  // With 16-bit elements, two lanes of each quad hold the metadata: half of K
  // each, for two rows. With 8-bit elements, each of the four lanes holds half
  // of K for one row.
  bool wide = getBytes(format) == 2;
  for (size_t row = 0; row < 16; ++row) {
    for (size_t group = 0; group < (wide ? 8 : 16); ++group) {
      size_t lane = 4 * (row % 8) +
                    (wide ? 2 * selector + group / 4 : group / 8 * 2 + row / 8);
      uint32_t nibble =
          metadata[lane] >> 4 * (wide ? row / 8 * 4 + group % 4 : group % 8);
      if ((nibble & 3) >= (nibble >> 2 & 3))
        return false;
      *bRows++ = 4 * group + (nibble & 3);
      *bRows++ = 4 * group + (nibble >> 2 & 3);
    }
  }
  return true;
}

namespace {
/// Every 64-bit host has vectors of this size, and enough of them for a block
/// of 4 by 8 accumulators.
using Quad = float __attribute__((vector_size(16)));
} // namespace

static Quad loadQuad(const float *from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}

static void storeQuad(float *to, Quad quad) {
  std::memcpy(to, &quad, sizeof(quad));
}

static void multiplyDense(const float *a, const float *b, float *d, size_t m,
                          size_t n, size_t k) {
  for (size_t row = 0; row < m; row += 4) {
    for (size_t column = 0; column < n; column += 8) {
      float *acc = d + row * n + column;
      Quad left[4], right[4];
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        left[i] = loadQuad(acc + i * n);
        right[i] = loadQuad(acc + i * n + 4);
      }
      for (size_t kk = 0; kk < k; ++kk) {
        const float *terms = b + kk * n + column;
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; ++i) {
          float aValue = a[(row + i) * k + kk];
          left[i] += aValue * loadQuad(terms);
          right[i] += aValue * loadQuad(terms + 4);
        }
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        storeQuad(acc + i * n, left[i]);
        storeQuad(acc + i * n + 4, right[i]);
      }
    }
  }
}

/// Skips an Inf or a NaN, which must not change how the other rows round.
static float findMaxMagnitude(ArrayRef<float> values) {
  uint32_t largest = 0;
  for (float value : values)
    largest = std::max(
        largest,
        std::isfinite(value) ? llvm::bit_cast<uint32_t>(value) & INT32_MAX : 0);
  return llvm::bit_cast<float>(largest);
}

/// Adds as an fp8 MMA does: every term is truncated 13 bits below the leading
/// bit of the largest.
static float addTruncated(ArrayRef<double> terms) {
  double largest = 0, total = 0;
  for (double term : terms) {
    largest = std::max(largest, std::abs(term));
    total += term;
  }
  if (largest == 0 || !std::isfinite(total))
    return float(total);
  double scale = std::ldexp(1.0, 13 - std::ilogb(largest));
  int32_t sum = 0;
  for (double term : terms)
    sum += int32_t(term * scale);
  return float(sum / scale);
}

void sim::multiplyAdd(const MmaMatrices &mma) {
  bool integers = mma.format == Format::S8 || mma.format == Format::U8;
  bool isFP8 = mma.format == Format::E4M3 || mma.format == Format::E5M2;
  // A product that is too large for an f32 is still exact inside the sum.
  bool overflows = false;
  if (mma.format == Format::BF16 || mma.format == Format::TF32)
    overflows = !std::isfinite(findMaxMagnitude({mma.a, mma.m * mma.k}) *
                               findMaxMagnitude({mma.b, mma.k * mma.n}));
  if (!integers && !isFP8 && !mma.bRows && !overflows)
    return multiplyDense(mma.a, mma.b, mma.d, mma.m, mma.n, mma.k);

  SmallVector<double, 33> terms(1 + mma.k);
  for (size_t row = 0; row < mma.m; ++row) {
    for (size_t column = 0; column < mma.n; ++column) {
      float &sum = mma.d[row * mma.n + column];
      terms[0] = integers ? 0 : sum;
      for (size_t kk = 0, at = row * mma.k; kk < mma.k; ++kk, ++at)
        terms[1 + kk] =
            double(mma.a[at]) *
            mma.b[(mma.bRows ? mma.bRows[at] : kk) * mma.n + column];
      float total = isFP8 ? addTruncated(terms) : float(llvm::sum_of(terms));
      // One instruction's integers sum to less than 2^24.
      sum = integers ? llvm::bit_cast<float>(llvm::bit_cast<uint32_t>(sum) +
                                             uint32_t(int32_t(total)))
                     : total;
    }
  }
}
