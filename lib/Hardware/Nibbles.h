//===- Nibbles.h - The layout of packed 4-bit weights ---------------------===//
//
// A run of 32 elements along K takes four words. Each word holds the elements
// that one lane passes to `mma.sync`. The two elements of an adjacent pair lie
// 16 bits apart, so one mask extracts both into a register of two 16-bit
// floats.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_HARDWARE_NIBBLES_H
#define TENSORCORE_HARDWARE_NIBBLES_H

#include <cstdint>

namespace mlir::tensorcore::nibbles {

inline constexpr int64_t kPerWord = 8, kRun = 32;

/// The word of a row that holds element `k`. `divide` rounds down.
template <typename T, typename Divide>
T findWord(T k, Divide divide) {
  return divide(k, kRun) * 4 + divide(k % 8, 2);
}

/// The lowest bit of element `k` within its word.
template <typename T>
T findShift(T k) {
  return k % kRun / 8 * 4 + k % 2 * 16;
}

} // namespace mlir::tensorcore::nibbles

#endif // TENSORCORE_HARDWARE_NIBBLES_H
