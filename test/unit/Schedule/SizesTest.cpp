//===- SizesTest.cpp - The sizes that stand for dynamic calls -------------===//

#include "Schedule/Sizes.h"
#include "gmock/gmock.h"
#include <set>

using namespace mlir;
using namespace mlir::tensorcore;

static constexpr SizeBounds kTypical{{1, 1, 64, 64}, {256, 8192, 8192, 8192}};

TEST(SizesTest, StaticSizesHaveOneSample) {
  SmallVector<Sizes> samples =
      SizeBounds{{2, 30, 400, 50000}, {2, 30, 400, 50000}}.sample(31, kTypical);
  ASSERT_EQ(samples.size(), 1U);
  EXPECT_EQ(
      std::tie(samples[0].batch, samples[0].m, samples[0].n, samples[0].k),
      std::tuple(2, 30, 400, 50000));
}

TEST(SizesTest, SamplesStayInsideTheBoundsAndAreNotZero) {
  SizeBounds box{{0, 0, 100, 20000}, {3, 40, 130, kMaxSide}};
  for (Sizes sizes : box.sample(127, kTypical))
    for (Extent extent : kExtents) {
      EXPECT_GE(sizes.*extent, std::max<int64_t>(1, box.min.*extent));
      EXPECT_LE(sizes.*extent, box.max.*extent);
    }
}

TEST(SizesTest, SamplesReachEveryOctaveOfTheTypicalSizes) {
  std::set<unsigned> octaves;
  for (Sizes sizes :
       SizeBounds{{1, 0, 64, 64}, {1, kMaxSide, 64, 64}}.sample(31, kTypical))
    octaves.insert(llvm::Log2_64(sizes.m));
  for (unsigned octave : llvm::seq(13U))
    EXPECT_EQ(octaves.count(octave), 1U) << octave;
  EXPECT_LE(*octaves.rbegin(), 13U);
}
