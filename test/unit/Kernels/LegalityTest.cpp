//===- LegalityTest.cpp - Which schedules the families offer --------------===//
//
// The limits come from the tables of compute capabilities in the CUDA manual.
//
//===----------------------------------------------------------------------===//

#include "Fixture.h"
#include "Kernels/Attention/Config.h"
#include "Kernels/Gemm/Contraction.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fixture;
using testing::HasSubstr;

namespace {
struct Limits {
  const char *chip;
  int64_t sharedKiBPerBlock, sharedKiBPerSM;
};

class LegalityTest : public testing::TestWithParam<Limits> {
protected:
  void expectFits(const Schedule &s, const Resources &resources) {
    RegisterPlan plan = resources.planRegisters(s);
    int64_t warps = resources.consumerWarps + plan.producerWarps;
    EXPECT_LE(warps * 32, 1024);
    EXPECT_LE(resources.getSharedBytes(), GetParam().sharedKiBPerBlock * 1024);
    EXPECT_LE(resources.getSharedBytes() * s.blocksPerSM,
              GetParam().sharedKiBPerSM * 1024);
    EXPECT_LE(plan.atLaunch * warps * 32 * s.blocksPerSM, 65536);
    EXPECT_LE((plan.consumer * resources.consumerWarps +
               plan.producer * plan.producerWarps) *
                  32,
              65536);
    EXPECT_LE(plan.consumer, 255);
    EXPECT_LE(resources.registers, plan.consumer);
  }
};
} // namespace

INSTANTIATE_TEST_SUITE_P(
    Chips, LegalityTest,
    testing::Values(Limits{"sm_75", 64, 64}, Limits{"sm_80", 163, 164},
                    Limits{"sm_89", 99, 100}, Limits{"sm_90a", 227, 228},
                    Limits{"sm_120", 99, 128}),
    [](const auto &info) { return std::string(info.param.chip); });

TEST_P(LegalityTest, EveryCandidateFitsTheChip) {
  for (const std::string &source : {getGemm(1000, 1001, 4096), getConv(96)}) {
    TestOp op(source, GetParam().chip);
    auto family = gemm::describeContraction(op.op);
    ASSERT_FALSE(op.rank().empty());
    for (const Schedule &s : op.rank())
      expectFits(s, family->configure(s).getResources());
  }
  TestOp op(getAttention(300, 4096), GetParam().chip);
  attention::Problem problem(cast<AttentionOp>(*op.op), op.family->target,
                             op.family->sizes);
  ASSERT_FALSE(op.rank().empty());
  for (const Schedule &s : op.rank())
    expectFits(s, attention::Config(problem, s).getResources());
}

/// Lowering must get the very schedule that the search has timed.
TEST_P(LegalityTest, EveryCandidateResolvesToItself) {
  auto spell = [](const Schedule &s) {
    return std::tie(s.mma, s.tile.row, s.tile.column, s.tileK, s.warps.row,
                    s.warps.column, s.roles, s.stages, s.cluster.row,
                    s.cluster.column, s.raster, s.swap, s.splitK, s.streamK,
                    s.load, s.store, s.repack, s.swizzles, s.blocksPerSM);
  };
  for (const std::string &source :
       {getGemm(200, 1001, 4096), getConv(96), getAttention(300, 4096)}) {
    TestOp op(source, GetParam().chip);
    for (const Schedule &s : op.rank()) {
      op.family->record({}, s, Decision::Tiles).writeTo(op.op);
      FailureOr<Schedule> resolved = op.family->resolve(Decision::Tiles);
      ASSERT_TRUE(succeeded(resolved));
      ASSERT_TRUE(spell(*resolved) == spell(s)) << source;
    }
  }
}

TEST(PolicyTest, NoWorkspaceLeavesOnlySplitsInClusters) {
  for (const std::string &source :
       {getGemm(64, 64, 65536, "repack = none"), getAttention(1, 32768)}) {
    TestOp op(source);
    SmallVector<Schedule> ranked = op.rank({/*workspaceLimit=*/0});
    EXPECT_FALSE(ranked.empty());
    EXPECT_TRUE(llvm::all_of(ranked, [](const Schedule &s) {
      return !s.splitsK() || s.reducer == Reducer::Cluster;
    }));
  }
}

TEST(PolicyTest, BatchInvarianceLeavesNoSplit) {
  for (const std::string &source :
       {getGemm(64, 64, 65536), getAttention(1, 32768)}) {
    TestOp op(source);
    SmallVector<Schedule> ranked =
        op.rank({INT64_MAX, /*batchInvariant=*/true});
    EXPECT_FALSE(ranked.empty());
    EXPECT_TRUE(
        llvm::none_of(ranked, [](const Schedule &s) { return s.splitsK(); }));
  }
}

static std::string getRefusal(const std::string &source) {
  TestOp op(source);
  std::string message;
  ScopedDiagnosticHandler handler(
      &op.context, [&](Diagnostic &error) { message = error.str(); });
  EXPECT_TRUE(op.rank().empty());
  return message;
}

/// Most candidates of these break an earlier rule, which would mislead.
TEST(RefusalTest, NamesTheRuleThatTheClosestCandidateBreaks) {
  EXPECT_THAT(getRefusal(getGemm(4096, 4096, 4096,
                                 "tile = [256, 128, 64], stages = 5")),
              HasSubstr("bytes of shared memory, and sm_90a has 232448"));
  EXPECT_THAT(getRefusal(getGemm(4096, 4096, 4096,
                                 "tile = [256, 256, 64], stages = 2")),
              HasSubstr("registers"));
  EXPECT_THAT(getRefusal(getAttention(512, 512,
                                      "{schedule = #tensorcore.schedule<tile = "
                                      "[128, 256, 128], stages = 2>}")),
              HasSubstr("bytes of shared memory, and sm_90a has 232448"));
}
