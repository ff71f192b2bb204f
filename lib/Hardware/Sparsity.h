//===- Sparsity.h - Where a 2:4 matrix has its elements -------------------===//
//
// Of each group of four elements along K, two are stored. Their places in the
// group are two bits each, the earlier in the low bits. That nibble is kept
// XORed with `kFirstTwo`, so that zeros past an edge are a valid choice.
//
// A block of 16 rows by 16 groups fills 32 words, in the order in which a
// warp's lanes give them to an instruction. Users store this format, so it
// never changes.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_HARDWARE_SPARSITY_H
#define TENSORCORE_HARDWARE_SPARSITY_H

#include "llvm/Support/MathExtras.h"

#include <array>
#include <cstdint>

namespace mlir::tensorcore::sparsity {

inline constexpr int64_t kGroup = 4;
inline constexpr int64_t kBlockRows = 16, kBlockGroups = 16, kBlockWords = 32;
inline constexpr int64_t kBlockK = kBlockGroups * kGroup;

/// The nibble for places 0 and 1.
inline constexpr int64_t kFirstTwo = 0b0100;

/// Nibble i gives the places to keep if the bits of i are the elements that are
/// not zero. It is 0, which no choice is, where they are more than two.
inline constexpr uint64_t kChoices = 0x000E'0DCC'0988'4444;

/// The shape of the positions of a matrix: blocks along K, blocks of rows, and
/// words.
inline std::array<int64_t, 3> getPositionsShape(int64_t rows, int64_t k) {
  return {llvm::divideCeilSigned(k, kBlockK),
          llvm::divideCeilSigned(rows, kBlockRows), kBlockWords};
}

template <typename T>
struct NibblePlace {
  std::array<T, 3> word;
  T shift;
};

template <typename T>
NibblePlace<T> findNibble(T row, T group, int64_t elementBytes) {
  T quad = row % 8 * 4, lower = row / 8 % 2, inBlock = group % kBlockGroups;
  if (elementBytes == 2)
    return {{group / kBlockGroups, row / kBlockRows, quad + inBlock / 4},
            lower * 16 + inBlock % 4 * 4};
  return {
      {group / kBlockGroups, row / kBlockRows, quad + inBlock / 8 * 2 + lower},
      inBlock % 8 * 4};
}

} // namespace mlir::tensorcore::sparsity

#endif // TENSORCORE_HARDWARE_SPARSITY_H
