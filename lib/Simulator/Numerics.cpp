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
  // Scaling by the difference of the biases also normalises subnormals.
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

bool sim::decodePlaces(Format format, ArrayRef<uint32_t> metadata,
                       unsigned selector, uint8_t *places) {
  // With 16 bits, two lanes of each four hold half of K each, for two rows.
  // With 8, all four hold half of K for one row.
  bool wide = getBytes(format) == 2;
  for (size_t row = 0; row < 16; ++row) {
    for (size_t group = 0; group < (wide ? 8 : 16); ++group) {
      size_t lane = 4 * (row % 8) +
                    (wide ? 2 * selector + group / 4 : group / 8 * 2 + row / 8);
      uint32_t nibble =
          metadata[lane] >> 4 * (wide ? row / 8 * 4 + group % 4 : group % 8);
      if ((nibble & 3) >= (nibble >> 2 & 3))
        return false;
      *places++ = 4 * group + (nibble & 3);
      *places++ = 4 * group + (nibble >> 2 & 3);
    }
  }
  return true;
}

namespace {
/// Every 64-bit host has vectors of this size, and enough of them for a block
/// of 4 by 8 sums.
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
      float *sums = d + row * n + column;
      Quad left[4], right[4];
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        left[i] = loadQuad(sums + i * n);
        right[i] = loadQuad(sums + i * n + 4);
      }
      for (size_t step = 0; step < k; ++step) {
        const float *terms = b + step * n + column;
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; ++i) {
          float factor = a[(row + i) * k + step];
          left[i] += factor * loadQuad(terms);
          right[i] += factor * loadQuad(terms + 4);
        }
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        storeQuad(sums + i * n, left[i]);
        storeQuad(sums + i * n + 4, right[i]);
      }
    }
  }
}

static float findLargest(ArrayRef<float> values) {
  uint32_t largest = 0;
  for (float value : values)
    largest = std::max(largest, llvm::bit_cast<uint32_t>(value) & INT32_MAX);
  return llvm::bit_cast<float>(largest);
}

/// Every term is cut off 13 bits below the leading one of the largest.
static float addCoarsely(ArrayRef<double> terms) {
  double largest = 0, plain = 0;
  for (double term : terms) {
    largest = std::max(largest, std::abs(term));
    plain += term;
  }
  if (largest == 0 || !std::isfinite(plain))
    return float(plain);
  double scale = std::ldexp(1.0, 13 - std::ilogb(largest));
  int32_t sum = 0;
  for (double term : terms)
    sum += int32_t(term * scale);
  return float(sum / scale);
}

void sim::multiplyAdd(const Product &p) {
  bool integers = p.format == Format::S8 || p.format == Format::U8;
  bool coarse = p.format == Format::E4M3 || p.format == Format::E5M2;
  // A product that is too large for an f32 is still exact inside the sum.
  bool overflows = false;
  if (p.format == Format::BF16 || p.format == Format::TF32)
    overflows = !std::isfinite(findLargest({p.a, p.m * p.k}) *
                               findLargest({p.b, p.k * p.n}));
  if (!integers && !coarse && !p.places && !overflows)
    return multiplyDense(p.a, p.b, p.d, p.m, p.n, p.k);

  SmallVector<double, 33> terms(1 + p.k);
  for (size_t row = 0; row < p.m; ++row) {
    for (size_t column = 0; column < p.n; ++column) {
      float &sum = p.d[row * p.n + column];
      terms[0] = integers ? 0 : sum;
      for (size_t step = 0, at = row * p.k; step < p.k; ++step, ++at)
        terms[1 + step] = double(p.a[at]) *
                          p.b[(p.places ? p.places[at] : step) * p.n + column];
      float total = coarse ? addCoarsely(terms) : float(llvm::sum_of(terms));
      // One instruction's integers sum to less than 2^24.
      sum = integers ? llvm::bit_cast<float>(llvm::bit_cast<uint32_t>(sum) +
                                             uint32_t(int32_t(total)))
                     : total;
    }
  }
}
