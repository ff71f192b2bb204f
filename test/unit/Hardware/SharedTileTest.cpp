//===- SharedTileTest.cpp - Swizzles, boxes, descriptors and banks --------===//

#include "Hardware/SharedTile.h"

#include "Support.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

using namespace mlir::tensorcore;
using llvm::seq;

static SharedTile drawTile(Draw &draw) {
  int64_t bytes = 2 << draw.below(2), swizzle = kSwizzles[draw.below(4)];
  return {{8 * (1 + draw.below(80)), swizzle / bytes * (1 + draw.below(6))},
          8 * bytes,
          swizzle};
}

/// The hardware's swizzle: bits 7 and up of an address are XORed into bits 4
/// and up, three of them for 128 bytes, two for 64 and one for 32.
static int64_t getAddress(const SharedTile &tile, Coord at) {
  int64_t byte = at.column * tile.getElementBytes();
  int64_t linear =
      (byte / tile.swizzle * tile.shape.row + at.row) * tile.swizzle +
      byte % tile.swizzle;
  return linear ^ ((linear >> 7) % (tile.swizzle / 16)) << 4;
}

TEST(SharedTile, IsWholePatternsOfAKnownSwizzle) {
  EXPECT_TRUE((SharedTile{{24, 192}, 16, 128}.isValid()));
  EXPECT_FALSE((SharedTile{{20, 64}, 16, 128}.isValid()));
  EXPECT_FALSE((SharedTile{{8, 96}, 16, 128}.isValid()));
  EXPECT_FALSE((SharedTile{{8, 128}, 16, 256}.isValid()));
  EXPECT_FALSE((SharedTile{{0, 64}, 16, 128}.isValid()));
}

TEST(SharedTile, RandomTilesFollowTheAddressFormula) {
  for (unsigned seed : seq(200U)) {
    SCOPED_TRACE(seed);
    Draw draw(seed);
    SharedTile tile = drawTile(draw);
    Layout layout = tile.getLayout();
    ASSERT_EQ(layout.getShape(), tile.shape);
    for (int i = 0; i < 100; ++i) {
      Coord at{draw.below(tile.shape.row), draw.below(tile.shape.column)};
      ASSERT_EQ(layout.offsetOf(at) * tile.getElementBytes(),
                getAddress(tile, at))
          << at;
    }
  }
}

TEST(Boxes, MulticastSplitsPanelsBeforeRows) {
  Boxes panels =
      SharedTile{{64, 256}, 16, 128}.splitIntoBoxes(2).value_or(Boxes{});
  EXPECT_EQ(panels.box, (Coord{64, 64}));
  EXPECT_EQ(panels.share, (Coord{64, 128}));
  EXPECT_EQ(panels.step, (Coord{0, 128}));

  Boxes rows =
      SharedTile{{192, 64}, 16, 128}.splitIntoBoxes(2).value_or(Boxes{});
  EXPECT_EQ(rows.box, (Coord{96, 64}));
  EXPECT_EQ(rows.step, (Coord{96, 0}));

  Boxes uneven =
      SharedTile{{24, 64}, 16, 128}.splitIntoBoxes(2).value_or(Boxes{});
  EXPECT_TRUE(uneven.alternate);
  EXPECT_EQ(uneven.box, (Coord{8, 64}));

  EXPECT_FALSE((SharedTile{{24, 64}, 16, 128}.splitIntoBoxes(4)));
}

TEST(Boxes, RandomBoxesSuitTMAAndCoverTheTile) {
  int split = 0;
  for (unsigned seed : seq(500U)) {
    SCOPED_TRACE(seed);
    Draw draw(seed);
    SharedTile tile = drawTile(draw);
    int64_t multicast = 1 << draw.below(3);
    std::optional<Boxes> boxes = tile.splitIntoBoxes(multicast);
    if (!boxes || boxes->alternate)
      continue;
    ++split;
    auto [box, share, step, alternate] = *boxes;
    EXPECT_LE(box.row, 256);
    EXPECT_EQ(box.row % kSwizzleRows, 0);
    EXPECT_EQ(box.column * tile.getElementBytes(), tile.swizzle);
    EXPECT_EQ(share.row % box.row, 0);
    EXPECT_EQ(share.column % box.column, 0);
    EXPECT_EQ(share.row * share.column * multicast,
              tile.shape.row * tile.shape.column);
    Coord last{step.row * (multicast - 1), step.column * (multicast - 1)};
    EXPECT_EQ(last + share, tile.shape);
  }
  EXPECT_GT(split, 250);
}

/// The offsets are in bytes; the descriptor holds them in units of 16.
static uint64_t encode(uint64_t leading, uint64_t stride, uint64_t mode) {
  return (leading / 16) << 16 | (stride / 16) << 32 | mode << 62;
}

TEST(Descriptor, SwizzledTilesStepByPanelAndByEightRows) {
  auto describe = [](int64_t swizzle) {
    return SharedTile{{32, 128}, 16, swizzle}.getDescriptor(/*kMajor=*/false);
  };
  EXPECT_EQ(describe(128), encode(4096, 1024, 1));
  EXPECT_EQ(describe(64), encode(2048, 512, 2));
  EXPECT_EQ(describe(32), encode(1024, 256, 3));
}

TEST(Descriptor, WithoutASwizzleTheLeadingOffsetRunsAlongK) {
  SharedTile tile{{64, 32}, 16, 16};
  EXPECT_EQ(tile.getDescriptor(/*kMajor=*/true), encode(1024, 128, 0));
  EXPECT_EQ(tile.getDescriptor(/*kMajor=*/false), encode(128, 1024, 0));
}

TEST(Banks, PassesCountDifferentWordsOfOneBank) {
  auto strided = [](int64_t lanes, int64_t stride, int64_t bytes) {
    llvm::SmallVector<int64_t> addresses;
    for (int64_t lane : seq(lanes))
      addresses.push_back(lane * stride);
    return countPasses(addresses, bytes);
  };
  EXPECT_EQ(strided(32, 4, 4), 1);
  EXPECT_EQ(strided(32, 0, 4), 1);
  EXPECT_EQ(strided(32, 2, 2), 1);
  EXPECT_EQ(strided(32, 8, 4), 2);
  EXPECT_EQ(strided(32, 128, 4), 32);
  EXPECT_EQ(strided(32, 132, 4), 1);
  EXPECT_EQ(strided(32, 16, 16), 4);
  EXPECT_EQ(strided(8, 128, 16), 8);
}

TEST(Banks, NoSwizzleMakesAMatrixConflict) {
  for (int64_t swizzle : kSwizzles)
    EXPECT_EQ((SharedTile{{64, 64}, 16, swizzle}.countMatrixPasses()), 1)
        << swizzle;
}
