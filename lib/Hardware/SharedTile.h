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

/// How TMA fills a tile that several blocks of a cluster all need: each copies
/// a share, as a grid of boxes, and multicasts it to the others.
struct Boxes {
  Coord box;
  Coord share;
  /// The distance from one block's share to the next one's.
  Coord step;
};

struct SharedTile {
  /// In storage order: elements of a row are adjacent in global memory.
  Coord shape;
  int64_t elementBits;
  /// In bytes.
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

  /// Nothing, if the tile cannot be split evenly among `multicast` blocks.
  std::optional<Boxes> splitIntoBoxes(int64_t multicast) const;

  /// One of those boxes, which must exist.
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

/// A segment of each of a warp's misaligned rows, staged at the place in a
/// vector that it has in global memory, so that vectors go out as they are.
/// Rows that lie end to end there may be `joined` into one run.
struct Segments {
  static constexpr int64_t kRows = 16, kSectorBytes = 32;

  int64_t columns, elementBytes;
  bool joined;

  int64_t getRuns() const { return joined ? 1 : kRows; }
  int64_t getRunBytes() const {
    return kRows / getRuns() * columns * elementBytes;
  }

  /// From one run to the next, less the bytes that keep each in its place.
  int64_t getMinPitch() const;
  int64_t getBytes() const;
};

/// How many passes shared memory needs to serve accesses of `bytes` each at
/// `addresses`: the most different words that any bank is asked for.
int64_t countPasses(llvm::ArrayRef<int64_t> addresses, int64_t bytes);

/// How many of a thread's registers hold adjacent elements of one row,
/// throughout `layout`: the width of its vector accesses.
int64_t getVectorWidth(const Layout &layout);

/// Whether each 32-bit register of `layout` holds an 8x8 matrix in the form
/// that `ldmatrix` and `stmatrix` move, without their `.trans`.
bool holdsMatrices(const Layout &layout, int64_t elementBits);

} // namespace mlir::tensorcore

#endif // TENSORCORE_HARDWARE_SHAREDTILE_H
