//===- LayoutTest.cpp - The layout algebra --------------------------------===//

#include "Support.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

using namespace mlir::tensorcore;
using llvm::seq;

static constexpr Index kOffset = Index::Offset;

/// The worked example of Layout.h.
static Layout getExample() {
  return Layout()
      .extend(kOffset, Axis::Column, 4)
      .extend(kOffset, Axis::Row, 4)
      .skew(kOffset, 2, {0, 1})
      .skew(kOffset, 3, {0, 2});
}

/// Draws an invertible core: adding one basis to another preserves that.
static Layout drawCore(Draw &draw) {
  Layout layout;
  int64_t bits = 2 + draw.below(6);
  for (int64_t i = 0; i < bits; ++i)
    layout = layout.extend(kOffset, draw.axis(), 2);
  for (int64_t i = 0; i < 2 * bits; ++i) {
    int64_t to = draw.below(bits);
    int64_t from = (to + 1 + draw.below(bits - 1)) % bits;
    layout =
        layout.skew(kOffset, to, layout.apply(kOffset, int64_t(1) << from));
  }
  return layout;
}

static Layout drawLayout(Draw &draw) {
  Layout layout = drawCore(draw);
  for (int64_t i = draw.below(4); i > 0; --i) {
    Axis axis = draw.axis();
    layout = layout.repeat(kOffset, axis, 1 + draw.below(3));
  }
  return layout;
}

TEST(Layout, SkewsPermuteEachRow) {
  constexpr int64_t kColumns[] = {0, 1, 2, 3, 1, 0, 3, 2,
                                  2, 3, 0, 1, 3, 2, 1, 0};
  for (int64_t offset : seq<int64_t>(16))
    EXPECT_EQ(getExample().apply(kOffset, offset),
              (Coord{offset / 4, kColumns[offset]}));
}

TEST(Layout, RepeatsNeedNotBePowersOfTwo) {
  Layout wide = getExample().repeat(kOffset, Axis::Column, 3);
  EXPECT_EQ(wide.getShape(), (Coord{4, 12}));
  EXPECT_EQ(wide.getSize(kOffset), 48);
  EXPECT_EQ(wide.apply<int64_t>(kOffset, 2 * 16 + 6), (Coord{1, 11}));
}

TEST(Layout, BroadcastsHoldTheSameElements) {
  Layout layout = Layout()
                      .extend(Index::Lane, Axis::Column, 32)
                      .broadcast(Index::Warp, 3)
                      .repeat(Index::Warp, Axis::Row, 2);
  EXPECT_EQ(layout.getShape(), (Coord{2, 32}));
  ASSERT_EQ(layout.getSize(Index::Warp), 6);
  for (int64_t warp : seq<int64_t>(6))
    EXPECT_EQ(layout.apply(Index::Warp, warp), (Coord{warp / 3, 0}));
}

TEST(Layout, RandomCoresAreLinearOverXor) {
  for (unsigned seed : seq(200U)) {
    Draw draw(seed);
    Layout core = drawCore(draw);
    int64_t x = draw.below(core.getSize(kOffset));
    int64_t y = draw.below(core.getSize(kOffset));
    Coord a = core.apply(kOffset, x), b = core.apply(kOffset, y);
    ASSERT_EQ(core.apply(kOffset, x ^ y),
              (Coord{a.row ^ b.row, a.column ^ b.column}))
        << "seed " << seed;
  }
}

TEST(Layout, RandomLayoutsHoldEachElementOnce) {
  for (unsigned seed : seq(100U)) {
    SCOPED_TRACE(seed);
    Draw draw(seed);
    Layout layout = drawLayout(draw);
    Coord shape = layout.getShape();
    ASSERT_EQ(layout.getSize(kOffset), shape.row * shape.column);
    for (int64_t offset : seq(layout.getSize(kOffset))) {
      Coord at = layout.apply(kOffset, offset);
      ASSERT_TRUE(at.row < shape.row && at.column < shape.column) << at;
      ASSERT_EQ(layout.offsetOf(at), offset);
    }
  }
}

TEST(Layout, RandomLayoutsTranspose) {
  for (unsigned seed : seq(200U)) {
    SCOPED_TRACE(seed);
    Draw draw(seed);
    Layout layout = drawLayout(draw), flipped = layout.transpose();
    int64_t offset = draw.below(layout.getSize(kOffset));
    Coord at = layout.apply(kOffset, offset).transpose();
    ASSERT_EQ(flipped.getShape(), layout.getShape().transpose());
    ASSERT_EQ(flipped.apply(kOffset, offset), at);
    ASSERT_EQ(flipped.offsetOf(at), offset);
  }
}
