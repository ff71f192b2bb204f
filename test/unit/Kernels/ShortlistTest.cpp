//===- ShortlistTest.cpp - Which schedules the tuner times ----------------===//

#include "Fixture.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fixture;
using testing::Contains;
using testing::Each;
using testing::Field;
using testing::Not;

/// The first eight for a GEMM of `m` x `k` and `n` x `k`.
static std::vector<Overrides> listFor(int m, int n, int k,
                                      StringRef fields = "") {
  TestOp op(getGemm(m, n, k, fields));
  std::vector<Overrides> listed;
  for (ScheduleAttr schedule : listSchedules(op.op, Policy(), 8))
    listed.emplace_back(schedule);
  return listed;
}

TEST(ShortlistTest, ManyWavesAreTriedInOtherBands) {
  std::vector<Overrides> listed = listFor(14336, 4096, 4096);
  ASSERT_EQ(listed.size(), 8U);
  EXPECT_EQ(listed[3].tile, listed[0].tile);
  EXPECT_EQ(listed[3].raster, *listed[0].raster / 2);
  EXPECT_EQ(listed[4].raster, *listed[0].raster * 2);
}

TEST(ShortlistTest, OneKTileIsTriedWithTwoStages) {
  EXPECT_THAT(listFor(262144, 64, 64), Contains(Field(&Overrides::stages, 2)));
}

TEST(ShortlistTest, PinnedFieldsAreNotVaried) {
  EXPECT_THAT(listFor(14336, 4096, 4096, "raster = 8"),
              Each(Field(&Overrides::raster, 8)));
  EXPECT_THAT(listFor(262144, 64, 64, "stages = 3"),
              Each(Field(&Overrides::stages, 3)));
}

TEST(ShortlistTest, ClustersOfFourAreOnlyForRowsThatStraddleLines) {
  auto hasFour = Contains(Field(&Overrides::cluster, Contains(4)));
  EXPECT_THAT(listFor(1000, 1000, 1000), hasFour);
  EXPECT_THAT(listFor(1000, 1000, 1024), Not(hasFour));
}
