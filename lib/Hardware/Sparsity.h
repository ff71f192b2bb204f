//===- Sparsity.h - The format of 2:4 sparsity metadata -------------------===//
//
// Two of each group of four elements along K are stored. The metadata of a
// group is a nibble with their two 2-bit indices, the smaller in the low bits.
// The nibble is stored XORed with `kFirstTwo`, so that the zeros that pad an
// edge are valid metadata.
//
// A block of 16 rows by 16 groups fills 32 words, in the order in which a
// warp's lanes pass them to the MMA. Users store this format, so it never
// changes.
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

/// The nibble that selects indices 0 and 1.
inline constexpr int64_t kFirstTwo = 0b0100;

/// A table of 16 nibbles. If the bits of i mark a group's nonzero elements,
/// nibble i has the indices to keep. It is 0, which is invalid, if more than
/// two elements are nonzero.
inline constexpr uint64_t kChoices = 0x000E'0DCC'0988'4444;

/// The shape of a matrix's sparsity metadata: blocks along K, blocks of rows,
/// and words.
inline std::array<int64_t, 3> getMetadataShape(int64_t rows, int64_t k) {
  return {llvm::divideCeilSigned(k, kBlockK),
          llvm::divideCeilSigned(rows, kBlockRows), kBlockWords};
}

template <typename T>
struct NibbleAddress {
  std::array<T, 3> word;
  T shift;
};

template <typename T>
NibbleAddress<T> findNibble(T row, T group, int64_t elementBytes) {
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
