//===- ResourcesTest.cpp - Shared memory, registers and occupancy ---------===//

#include "Schedule/Resources.h"
#include "gmock/gmock.h"

using namespace mlir;
using namespace mlir::tensorcore;

static const Stream kStreams[] = {{"a", 0, {{128, 64}, 16, 128}},
                                  {"b", 0, {{256, 64}, 16, 128}},
                                  {"b", 1, {{256, 256}, 4, 128}}};

static Resources getBlock(int64_t warps, int64_t registers,
                          int64_t stages = 1) {
  return {{{stages, kStreams[0], CopyKind::Async}},
          warps,
          {{16, 64}, 16, 128},
          /*stagingDepth=*/0,
          /*orderedConsumers=*/0,
          registers};
}

static RegisterPlan planSpecialized(int64_t warps, int64_t registers) {
  Schedule schedule;
  schedule.roles = Roles::Cooperative;
  return getBlock(warps, registers).planRegisters(schedule);
}

TEST(ResourcesTest, StreamsAreFoundByNameAndIndex) {
  EXPECT_EQ(findStream(kStreams, "b"), 1U);
  EXPECT_EQ(findStream(kStreams, "b", 1), 2U);
}

TEST(ResourcesTest, AStageHoldsEachStreamInBitsAndTMAAddsBarriers) {
  constexpr int64_t kStage = 16384 + 32768 + 32768;
  EXPECT_EQ((PipelinePlan{2, kStreams, CopyKind::Async}.getBytes()),
            2 * kStage);
  EXPECT_EQ((PipelinePlan{2, kStreams, CopyKind::TMA}.getBytes()),
            2 * kStage + 32);
}

TEST(ResourcesTest, EachConsumerWarpHasItsOwnStagingBuffers) {
  Resources block = getBlock(8, 100, /*stages=*/3);
  block.stagingDepth = 2;
  EXPECT_EQ(block.getSharedBytes(), 3 * 16384 + 8 * 2 * 2048);
}

/// CUTLASS gives two consumer warpgroups 232 registers and their producer 40,
/// and FlashAttention-3 gives three of them 160 and 32.
TEST(ResourcesTest, TheProducerGivesRegistersAwayOnlyIfTheyAreNeeded) {
  RegisterPlan two = planSpecialized(8, 200), three = planSpecialized(12, 150);
  EXPECT_EQ(
      std::tuple(two.producerWarps, two.producer, two.consumer, two.atLaunch),
      std::tuple(4, 40, 232, 168));
  EXPECT_EQ(std::tuple(three.producer, three.consumer, three.atLaunch),
            std::tuple(32, 160, 128));
  EXPECT_FALSE(planSpecialized(8, 168).reallocates());
  EXPECT_EQ(planSpecialized(8, 168).producerWarps, 1);
}

TEST(ResourcesTest, OccupancyIsBoundByRegistersOrBySharedMemory) {
  const Chip &chip = llvm::cantFail(findChip("sm_80"));
  auto plan = [&](const Resources &block) {
    return planBlocksPerSM(chip, 16, [&](int64_t) { return block; });
  };
  EXPECT_EQ(plan(getBlock(4, 128)), 4);
  EXPECT_EQ(plan(getBlock(4, 129)), 3);
  // An A100 has 164 KiB, of which each block loses 1 to the driver.
  EXPECT_EQ(plan(getBlock(4, 32, /*stages=*/2)), 4);
  EXPECT_EQ(plan(getBlock(4, 32, /*stages=*/5)), 2);
  EXPECT_EQ(plan(getBlock(4, 32, /*stages=*/6)), 1);
}
