//===- Layout.h - Where a tile's elements live ----------------------------===//
//
// A layout maps an index (a register, a lane and a warp; or an offset in shared
// memory) to the coordinate of the tile element that it holds.
//
// Its core is a block with power-of-two sides in which the map is linear over
// XOR: each bit of an index has a basis coordinate, and an index maps to the
// XOR of the bases of its set bits. Take a 4x4 block stored row by row:
//
//   Layout().extend(Offset, Column, 4).extend(Offset, Row, 4)
//
//   offset bit    0      1      2      3
//   basis       (0,1)  (0,2)  (1,0)  (2,0)
//
// A swizzle is a change of bases. After `.skew(Offset, 2, {0, 1})` and
// `.skew(Offset, 3, {0, 2})` the last two are (1,1) and (2,2). Offset 6, with
// bits 1 and 2 set, holds (0,2) ^ (1,1) = (1,3), and each column of the block
// is spread over all four positions of a row:
//
//   offsets  0..3    (0,0) (0,1) (0,2) (0,3)
//   offsets  4..7    (1,1) (1,0) (1,3) (1,2)
//   offsets  8..11   (2,2) (2,3) (2,0) (2,1)
//   offsets 12..15   (3,3) (3,2) (3,1) (3,0)
//
// Repeats then place whole copies side by side, any number of them, which is
// how a tile comes to be 192 wide. `.repeat(Offset, Column, 3)` makes the
// example 4x12, and offset 2 * 16 + 6 holds (0,8) + (1,3) = (1,11).
//
// `apply` and `offsetOf` are templates over the integer type, so the same code
// computes a constant in the compiler and emits the arithmetic for a kernel.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_HARDWARE_LAYOUT_H
#define TENSORCORE_HARDWARE_LAYOUT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <cstdint>

namespace mlir::tensorcore {

template <typename T>
struct BasicCoord {
  T row, column;

  template <typename U>
  BasicCoord operator+(const BasicCoord<U> &other) const {
    return {row + other.row, column + other.column};
  }
  bool operator==(const BasicCoord &other) const {
    return row == other.row && column == other.column;
  }
  BasicCoord transpose() const { return {column, row}; }
};

/// A position in a tile, or a tile's shape.
using Coord = BasicCoord<int64_t>;

enum class Index : uint8_t { Register, Lane, Warp, Offset };
enum class Axis : uint8_t { Row, Column };

class Layout {
public:
  /// Grows the core `count` times along `axis`, by new high bits of `index`.
  /// `count` is a power of two, and nothing has been repeated yet.
  Layout extend(Index index, Axis axis, int64_t count) const;

  /// XORs `by`, a coordinate inside the core, into the basis of one bit.
  Layout skew(Index index, unsigned bit, Coord by) const;

  /// Places `count` copies along `axis`, chosen by a new high digit of `index`.
  Layout repeat(Index index, Axis axis, int64_t count) const;

  /// Adds a high digit of `index` whose `count` values hold the same elements.
  Layout broadcast(Index index, int64_t count) const;

  /// Swaps rows and columns.
  Layout transpose() const;

  Coord getShape() const { return shape; }

  /// How many values `index` takes.
  int64_t getSize(Index index) const;

  /// What one index contributes to a coordinate. Where no two indices share a
  /// bit of the core, as in every register layout, contributions add up.
  template <typename T>
  BasicCoord<T> apply(Index index, T value) const {
    llvm::ArrayRef<Coord> bits = bases[int(index)];
    BasicCoord<T> at{applyBits(project(bits, &Coord::row), value),
                     applyBits(project(bits, &Coord::column), value)};
    int64_t unit = int64_t(1) << bits.size();
    for (const Repeat &copies : repeats[int(index)]) {
      T digit = value / unit % copies.count;
      at = at +
           BasicCoord<T>{digit * copies.step.row, digit * copies.step.column};
      unit *= copies.count;
    }
    return at;
  }

  /// The inverse of `apply`, for a layout that holds each element at exactly
  /// one offset.
  template <typename T>
  T offsetOf(BasicCoord<T> at) const {
    T offset = applyBits(invertCore(Axis::Row), at.row) ^
               applyBits(invertCore(Axis::Column), at.column);
    int64_t unit = core.row * core.column;
    for (const Repeat &copies : repeats[int(Index::Offset)]) {
      T steps = copies.step.row ? at.row / copies.step.row
                                : at.column / copies.step.column;
      offset = offset + steps % copies.count * unit;
      unit *= copies.count;
    }
    return offset;
  }

private:
  struct Repeat {
    int64_t count;
    Coord step;
  };
  using Images = llvm::SmallVector<int64_t>;

  static Images project(llvm::ArrayRef<Coord> bits, int64_t Coord::*axis);

  /// The offset of each power of two along `axis` of the core.
  Images invertCore(Axis axis) const;

  /// The XOR of `images[i]` over the set bits i of `value`. Bits that shift by
  /// the same distance share one mask and shift, which keeps emitted code
  /// short.
  template <typename T>
  static T applyBits(llvm::ArrayRef<int64_t> images, T value) {
    constexpr int kMaxShift = 20;
    int bits = images.size();
    T result = value & 0;
    for (int shift = 1 - bits; shift < kMaxShift; ++shift) {
      int64_t mask = 0;
      for (int bit = std::max(0, -shift); bit < bits; ++bit)
        mask |= (images[bit] >> (bit + shift) & 1) << bit;
      if (mask)
        result = result ^ (shift < 0 ? (value & mask) >> -shift
                                     : (value & mask) << shift);
    }
    return result;
  }

  std::array<llvm::SmallVector<Coord>, 4> bases;
  std::array<llvm::SmallVector<Repeat>, 4> repeats;
  Coord core{1, 1};
  Coord shape{1, 1};
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_HARDWARE_LAYOUT_H
