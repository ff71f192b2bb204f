//===- SharedTile.h - Tiles in shared memory ------------------------------===//
//
// A tile is stored as panels, each `swizzle` bytes wide and as tall as the
// tile. Inside a panel the 16-byte chunks of a row are permuted by the row's
// address, in the pattern that TMA writes and wgmma reads. A swizzle of 16
// bytes permutes nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_HARDWARE_SHAREDTILE_H
#define TENSORCORE_HARDWARE_SHAREDTILE_H

#include "Hardware/Layout.h"

#include <optional>

namespace mlir::tensorcore {

/// The swizzles that the hardware has, the widest first.
inline constexpr int64_t kSwizzles[] = {128, 64, 32, 16};
/// Every swizzle repeats after this many rows.
inline constexpr int64_t kSwizzleRows = 8;

/// How TMA loads a tile that several blocks of a cluster need: each block
/// copies its share, as a grid of boxes, and multicasts it to the others.
struct Boxes {
  Coord box;
  Coord share;
  /// The distance from one block's share to the next one's.
  Coord step;
  /// Whether the tile does not divide evenly, so that the blocks take its rows
  /// of boxes in turn. The share then spans the whole tile.
  bool alternate = false;
};

struct SharedTile {
  /// The shape in storage order: a row is contiguous in global memory.
  Coord shape;
  int64_t elementBits;
  /// The swizzle width in bytes.
  int64_t swizzle;

  /// Whether the swizzle exists and the shape is a whole number of patterns.
  bool isValid() const;

  int64_t getPanelWidth() const { return 8 * swizzle / elementBits; }

  /// The element size, for code that addresses single elements.
  int64_t getElementBytes() const { return elementBits / 8; }
  int64_t getBytes() const {
    return shape.row * shape.column * elementBits / 8;
  }

  /// Maps offsets, in elements, to coordinates.
  Layout getLayout() const;

  /// Splits the tile among `multicast` blocks, or returns nothing if one
  /// of them would have no share.
  std::optional<Boxes> splitIntoBoxes(int64_t multicast) const;

  /// One box of `splitIntoBoxes(multicast)`, which must succeed.
  SharedTile getBox(int64_t multicast) const {
    return {splitIntoBoxes(multicast)->box, elementBits, swizzle};
  }

  /// The wgmma matrix descriptor of the tile at address 0. `kMajor` says that
  /// its rows run along K.
  uint64_t getDescriptor(bool kMajor) const;

  /// How many passes shared memory needs to read one 8x8 matrix of `ldmatrix`
  /// or to write one of `stmatrix`. One means no bank conflict.
  int64_t countMatrixPasses() const;
};

/// The staging layout for a segment of each of a warp's misaligned rows. A
/// segment has the same offset within a 16-byte vector as in global memory, so
/// aligned vectors can be copied out unshifted. Rows that are contiguous in
/// global memory may be `joined` into one run.
struct Segments {
  static constexpr int64_t kRows = 16, kSectorBytes = 32;

  int64_t columns, elementBytes;
  bool joined;

  int64_t getRuns() const { return joined ? 1 : kRows; }
  int64_t getRunBytes() const {
    return kRows / getRuns() * columns * elementBytes;
  }

  /// The bytes from one run to the next, before the padding that gives each run
  /// its global alignment.
  int64_t getMinPitch() const;
  int64_t getBytes() const;
};

/// How many passes shared memory needs to serve accesses of `bytes` each at
/// `addresses`: the max number of distinct words in any one bank.
int64_t countPasses(llvm::ArrayRef<int64_t> addresses, int64_t bytes);

/// How many of a thread's registers hold adjacent elements of one row,
/// throughout `layout`: the width of its vector accesses.
int64_t getVectorWidth(const Layout &layout);

/// Whether each 32-bit register of `layout` holds an 8x8 matrix in the form
/// that `ldmatrix` and `stmatrix` move, without their `.trans`.
bool holdsMatrices(const Layout &layout, int64_t elementBits);

} // namespace mlir::tensorcore

#endif // TENSORCORE_HARDWARE_SHAREDTILE_H
