//===- Numerics.cpp - The arithmetic of tensor cores ----------------------===//

#include "Numerics.h"

#include "llvm/ADT/bit.h"

#include <cstdint>
#include <cstring>

using namespace mlir::tensorcore;

static uint32_t loadHalfWord(const void *from, size_t index) {
  uint16_t bits;
  std::memcpy(&bits, static_cast<const char *>(from) + index * sizeof(bits),
              sizeof(bits));
  return bits;
}

void sim::widenF16(const void *from, float *to, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    uint32_t half = loadHalfWord(from, index), magnitude = half & 0x7fff;
    // Scaling by the difference of the biases also normalises subnormals.
    auto bits = llvm::bit_cast<uint32_t>(
        llvm::bit_cast<float>(magnitude << 13) * 0x1p112F);
    bits |= magnitude >= 0x7c00 ? 0x7f800000 : 0;
    to[index] = llvm::bit_cast<float>(bits | (half & 0x8000) << 16);
  }
}

void sim::widenBF16(const void *from, float *to, size_t count) {
  for (size_t index = 0; index < count; ++index)
    to[index] = llvm::bit_cast<float>(loadHalfWord(from, index) << 16);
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

void sim::multiplyAdd(const float *a, const float *b, float *d, size_t m,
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
