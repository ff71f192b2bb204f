//===- CandidatesTest.cpp - Which schedules the tuner times ---------------===//

#include "Pipeline/Stages.h"
#include "Schedule/Tuning.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "tensorcore/Pipeline/Pipeline.h"
#include "llvm/Support/FormatVariadic.h"
#include "gmock/gmock.h"

using namespace mlir;
using namespace mlir::tensorcore;
using testing::Contains;
using testing::Each;
using testing::Field;
using testing::Not;

/// The first eight for a product of `m` x `k` and `n` x `k`.
static std::vector<Overrides> listFor(int m, int n, int k,
                                      StringRef pins = "") {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  std::string source = llvm::formatv(R"(
!a = memref<{0}x{2}xbf16>
!b = memref<{1}x{2}xbf16>
!c = memref<{0}x{1}xbf16>
func.func @f(%a: !a, %b: !b, %c: !c) {{
  tensorcore.gemm {{transpose_b, schedule = #tensorcore.schedule<{3}>}
    ins(%a, %b : !a, !b) outs(%c : !c)
  return
})",
                                     m, n, k, pins);
  auto module = parseSourceString<ModuleOp>(source, &context);
  PassManager passes(&context);
  PipelineOptions options;
  buildBufferizationStage(passes, options);
  buildVariantStage(passes, options);
  EXPECT_TRUE(succeeded(passes.run(*module)));
  std::vector<Overrides> listed;
  module->walk([&](ScheduledOp op) {
    for (ScheduleAttr schedule : listSchedules(op, Policy(), 8))
      listed.emplace_back(schedule);
  });
  return listed;
}

TEST(CandidatesTest, ManyWavesAreTriedInOtherBands) {
  std::vector<Overrides> listed = listFor(14336, 4096, 4096);
  ASSERT_EQ(listed.size(), 8U);
  EXPECT_EQ(listed[3].tile, listed[0].tile);
  EXPECT_EQ(listed[3].raster, *listed[0].raster / 2);
  EXPECT_EQ(listed[4].raster, *listed[0].raster * 2);
}

TEST(CandidatesTest, ATileOfOneStepIsTriedWithTheShortestRing) {
  EXPECT_THAT(listFor(262144, 64, 64), Contains(Field(&Overrides::stages, 2)));
}

TEST(CandidatesTest, PinsAreNotVaried) {
  EXPECT_THAT(listFor(14336, 4096, 4096, "raster = 8"),
              Each(Field(&Overrides::raster, 8)));
  EXPECT_THAT(listFor(262144, 64, 64, "stages = 3"),
              Each(Field(&Overrides::stages, 3)));
}

TEST(CandidatesTest, ClustersOfFourAreOnlyForRowsThatStraddleLines) {
  auto hasFour = Contains(Field(&Overrides::cluster, Contains(4)));
  EXPECT_THAT(listFor(1000, 1000, 1000), hasFour);
  EXPECT_THAT(listFor(1000, 1000, 1024), Not(hasFour));
}
