//===- SharedTile.cpp - Tiles in shared memory ----------------------------===//

#include "Hardware/SharedTile.h"

#include "Hardware/Chip.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir::tensorcore;

static constexpr int64_t kBanks = 32;
static constexpr int64_t kBankBytes = 4;
static constexpr int64_t kMaxBoxSide = 256;

bool SharedTile::isValid() const {
  return llvm::is_contained(kSwizzles, swizzle) && shape.row > 0 &&
         shape.column > 0 && shape.row % kSwizzleRows == 0 &&
         shape.column % getPanelWidth() == 0;
}

Layout SharedTile::getLayout() const {
  Layout pattern = Layout()
                       .extend(Index::Offset, Axis::Column, getPanelWidth())
                       .extend(Index::Offset, Axis::Row, kSwizzleRows);
  // The swizzle XORs the index of the 128-byte line into the index of the
  // 16-byte chunk.
  int64_t line = 8 * kBanks * kBankBytes / elementBits;
  for (int64_t chunk = 1; chunk < swizzle / kVectorBytes; chunk *= 2)
    pattern = pattern.skew(Index::Offset, llvm::Log2_64(line * chunk),
                           {0, chunk * 8 * kVectorBytes / elementBits});
  return pattern.repeat(Index::Offset, Axis::Row, shape.row / kSwizzleRows)
      .repeat(Index::Offset, Axis::Column, shape.column / getPanelWidth());
}

std::optional<Boxes> SharedTile::splitIntoBoxes(int64_t multicast) const {
  Coord share = shape, step{0, 0};
  if (shape.column / getPanelWidth() % multicast == 0)
    step.column = share.column = shape.column / multicast;
  else if (shape.row / kSwizzleRows % multicast == 0)
    step.row = share.row = shape.row / multicast;
  else if (shape.row / kSwizzleRows > multicast)
    return Boxes{{kSwizzleRows, getPanelWidth()},
                 share,
                 {kSwizzleRows, 0},
                 /*alternate=*/true};
  else
    return std::nullopt;
  int64_t rows = std::min(share.row, kMaxBoxSide);
  while (share.row % rows != 0)
    rows -= kSwizzleRows;
  return Boxes{{rows, getPanelWidth()}, share, step};
}

uint64_t SharedTile::getDescriptor(bool kMajor) const {
  Layout layout = getLayout();
  auto distanceTo = [&](Coord at) -> uint64_t {
    return layout.offsetOf(at) * elementBits / (8 * kVectorBytes);
  };
  uint64_t leading = distanceTo({0, getPanelWidth()});
  uint64_t stride = distanceTo({kSwizzleRows, 0});
  // Without a swizzle, "leading" means along K for either orientation.
  if (swizzle == kVectorBytes && !kMajor)
    std::swap(leading, stride);
  // 128, 64, 32 and 16 bytes are modes 1, 2, 3 and 0.
  uint64_t mode = (8 - llvm::Log2_64(swizzle)) % 4;
  return leading << 16 | stride << 32 | mode << 62;
}

int64_t SharedTile::countMatrixPasses() const {
  Layout layout = getLayout();
  llvm::SmallVector<int64_t> addresses;
  for (int64_t row : llvm::seq(kSwizzleRows))
    addresses.push_back(layout.offsetOf(Coord{row, 0}) * elementBits / 8);
  return countPasses(addresses, kVectorBytes);
}

int64_t mlir::tensorcore::countPasses(llvm::ArrayRef<int64_t> addresses,
                                      int64_t bytes) {
  llvm::DenseSet<int64_t> words;
  std::array<int64_t, kBanks> load{};
  for (int64_t address : addresses)
    for (int64_t word = address / kBankBytes;
         word * kBankBytes < address + bytes; ++word)
      load[word % kBanks] += words.insert(word).second;
  return *llvm::max_element(load);
}

int64_t mlir::tensorcore::getVectorWidth(const Layout &layout) {
  int64_t registers = layout.getSize(Index::Register), width = 1;
  while (registers % (2 * width) == 0 &&
         layout.apply(Index::Register, width) == Coord{0, width})
    width *= 2;
  return width;
}

bool mlir::tensorcore::holdsMatrices(const Layout &layout,
                                     int64_t elementBits) {
  int64_t perWord = 8 * kBankBytes / elementBits;
  return perWord > 0 && getVectorWidth(layout) >= perWord &&
         llvm::all_of(llvm::seq(kWarpSize), [&](int64_t lane) {
           return layout.apply(Index::Lane, lane) ==
                  Coord{lane / 4, lane % 4 * perWord};
         });
}

int64_t Segments::getMinPitch() const {
  // An odd number of vectors spreads each column over the banks.
  return (llvm::divideCeilSigned(getRunBytes(), kVectorBytes) | 1) *
         kVectorBytes;
}

int64_t Segments::getBytes() const {
  return getRuns() * (getMinPitch() + kVectorBytes);
}
