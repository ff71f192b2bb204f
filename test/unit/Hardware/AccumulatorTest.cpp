//===- AccumulatorTest.cpp - Accumulators in registers --------------------===//

#include "Hardware/Mma.h"
#include "Hardware/SharedTile.h"
#include "Support.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

#include <set>

using namespace mlir::tensorcore;
using llvm::seq;

static Coord locate(const Layout &layout, int64_t thread, int64_t reg) {
  return layout.apply(Index::Warp, thread / kWarpSize) +
         layout.apply(Index::Lane, thread % kWarpSize) +
         layout.apply(Index::Register, reg);
}

TEST(Accumulator, MatchesWgmmasFragment) {
  for (int64_t n : {8, 24, 192, 256}) {
    Layout layout = getAccumulatorLayout({64, n}, {4, 1}, 4);
    ASSERT_EQ(layout.getSize(Index::Register), n / 2);
    for (int64_t thread : seq<int64_t>(128))
      for (int64_t reg : seq(n / 2))
        ASSERT_EQ(locate(layout, thread, reg),
                  (Coord{thread / 32 * 16 + thread % 32 / 4 + reg / 2 % 2 * 8,
                         reg / 4 * 8 + thread % 4 * 2 + reg % 2}));
  }
}

TEST(Accumulator, AWarpgroupsInstructionsAreAdjacent) {
  Layout layout = getAccumulatorLayout({256, 32}, {8, 2}, 4);
  EXPECT_EQ(layout.apply<int64_t>(Index::Register, 8), (Coord{64, 0}));
  EXPECT_EQ(layout.apply<int64_t>(Index::Warp, 4), (Coord{128, 0}));
  EXPECT_EQ(layout.apply<int64_t>(Index::Warp, 8), (Coord{0, 16}));
}

TEST(Accumulator, RandomGridsHoldEachElementOnce) {
  for (unsigned seed : seq(30U)) {
    SCOPED_TRACE(seed);
    Draw draw(seed);
    int64_t together = draw.below(2) ? 4 : 1;
    Coord warps{together * (1 + draw.below(3)), 1 + draw.below(2)};
    Coord shape{warps.row * 16 * (1 + draw.below(2)),
                warps.column * 8 * (1 + draw.below(5))};
    Layout layout = getAccumulatorLayout(shape, warps, together);
    std::set<std::pair<int64_t, int64_t>> seen;
    for (int64_t thread : seq(warps.row * warps.column * kWarpSize)) {
      for (int64_t reg : seq(layout.getSize(Index::Register))) {
        Coord at = locate(layout, thread, reg);
        ASSERT_TRUE(at.row < shape.row && at.column < shape.column) << at;
        ASSERT_TRUE(seen.emplace(at.row, at.column).second) << at;
      }
    }
    EXPECT_EQ(int64_t(seen.size()), shape.row * shape.column);
  }
}

TEST(Accumulator, VectorsAreAdjacentRegistersOfARow) {
  Layout layout = getAccumulatorLayout({16, 64}, {1, 1}, 1);
  EXPECT_EQ(getVectorWidth(layout), 2);
  EXPECT_EQ(getVectorWidth(layout.transpose()), 1);
  EXPECT_EQ(getVectorWidth(Layout().repeat(Index::Register, Axis::Column, 12)),
            4);
}

TEST(Accumulator, OnlyUntransposedHalvesSuitStmatrix) {
  Layout layout = getAccumulatorLayout({16, 64}, {1, 1}, 1);
  EXPECT_TRUE(holdsMatrices(layout, 16));
  EXPECT_FALSE(holdsMatrices(layout, 32));
  EXPECT_FALSE(holdsMatrices(layout.transpose(), 16));
}
