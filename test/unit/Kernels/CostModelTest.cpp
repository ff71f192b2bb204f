//===- CostModelTest.cpp - What every cost model must respect -------------===//
//
// The bounds come from the data sheet of an H100 SXM: 989.4 TFLOP/s of dense
// 16-bit operations at 1830 MHz, a clock of up to 1980 MHz, and 3.35 TB/s.
//
//===----------------------------------------------------------------------===//

#include "Fixture.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fixture;

static constexpr double kPeakFlops = 989.4e12 * 1980 / 1830;
static constexpr double kPeakBytes = 3.36e12;

static void expectAllTakeAtLeast(const TestOp &op, double seconds) {
  SmallVector<Schedule> ranked = op.rank();
  ASSERT_GT(ranked.size(), 10U);
  for (const Schedule &schedule : ranked)
    ASSERT_GE(op.predict(schedule).seconds, seconds);
}

TEST(CostModelTest, NoScheduleBeatsTheTensorCores) {
  expectAllTakeAtLeast(TestOp(getGemm(4096, 4096, 4096)), 0x1p37 / kPeakFlops);
  expectAllTakeAtLeast(TestOp(getConv(512)),
                       2.0 * 8 * 28 * 28 * 9 * 512 * 512 / kPeakFlops);
  expectAllTakeAtLeast(TestOp(getAttention(4096, 4096)),
                       4.0 * 16 * 4096 * 4096 * 128 / kPeakFlops);
}

TEST(CostModelTest, NoScheduleBeatsTheMemory) {
  expectAllTakeAtLeast(TestOp(getGemm(1, 16384, 8192)), 0x1p28 / kPeakBytes);
  expectAllTakeAtLeast(TestOp(getAttention(1, 32768)), 0x1p28 / kPeakBytes);
}

TEST(CostModelTest, TheBestScheduleOfALargeOpIsNearItsRoofline) {
  EXPECT_LT(TestOp(getGemm(8192, 8192, 8192)).predictBest().seconds,
            1.8 * 0x1p40 / kPeakFlops);
  EXPECT_LT(TestOp(getGemm(1, 16384, 8192)).predictBest().seconds,
            1.5 * 0x1p28 / kPeakBytes);
  EXPECT_LT(TestOp(getAttention(1, 32768)).predictBest().seconds,
            1.5 * 0x1p28 / kPeakBytes);
}

TEST(CostModelTest, DecodingIsBoundByMemory) {
  EXPECT_EQ(TestOp(getGemm(1, 16384, 8192)).predictBest().bound, "memory");
}

TEST(CostModelTest, TimeIsLinearInALongK) {
  StringRef tile = "tile = [128, 128, 64], split_k = 1, stream_k = 0";
  EXPECT_NEAR(
      TestOp(getGemm(2048, 2048, 32768, tile)).predictBest().seconds /
          TestOp(getGemm(2048, 2048, 16384, tile)).predictBest().seconds,
      2, 0.1);
}

TEST(CostModelTest, ACausalMaskNearlyHalvesALongAttention) {
  EXPECT_NEAR(TestOp(getAttention(16384, 16384, "causal upper_left"))
                      .predictBest()
                      .seconds /
                  TestOp(getAttention(16384, 16384)).predictBest().seconds,
              0.52, 0.04);
}

TEST(CostModelTest, FewTilesWithALongKAreSplit) {
  EXPECT_TRUE(TestOp(getGemm(64, 64, 65536)).rank().front().splitsK());
  EXPECT_TRUE(TestOp(getAttention(1, 32768)).rank().front().splitsK());
  EXPECT_FALSE(TestOp(getGemm(8192, 8192, 64)).rank().front().splitsK());
}

TEST(CostModelTest, RankingIsByPredictedTime) {
  for (const std::string &source :
       {getGemm(1000, 3000, 500), getConv(128), getAttention(512, 2048)}) {
    TestOp op(source);
    auto times = llvm::map_to_vector(
        op.rank(), [&](const Schedule &s) { return op.predict(s).seconds; });
    // The ranking rounds its ratios to floats.
    for (size_t index : llvm::seq<size_t>(1, times.size()))
      ASSERT_LE(times[index - 1], times[index] * (1 + 1e-6)) << source;
  }
}

/// A constant that no prediction reads could never be fitted.
TEST(CostModelTest, CalibrationReachesEachConstantOfAttention) {
  TestOp hopper(getAttention(1024, 8192, "causal upper_left")),
      ampere(getAttention(1, 8192), "sm_80");
  TestOp masked(R"(
!x = memref<8x16x4096x40xf16>
func.func @f(%q: !x, %k: !x, %v: !x, %o: !x, %mask: memref<1x1x4096x4096xf16>) {
  tensorcore.attention ins(%q, %k, %v : !x, !x, !x) outs(%o : !x) bias(%mask : memref<1x1x4096x4096xf16>)
  return
})");
  auto getPaged = [](StringRef type) {
    return llvm::formatv(R"(
!q = memref<64x32x1x128xf16>
!k = memref<8192x8x8x128x{0}>
func.func @f(%q: !q, %k: !k, %v: !k, %o: !q, %lengths: memref<64xi32>, %table: memref<64x512xi32>) {{
  tensorcore.attention ins(%q, %k, %v : !q, !k, !k) outs(%o : !q)
    key_lengths(%lengths : memref<64xi32>) page_table(%table : memref<64x512xi32>)
  return
})",
                         type)
        .str();
  };
  TestOp paged(getPaged("f16")), narrow(getPaged("f8E4M3FN"));
  // On sm_80 warps stall, and a bias is not staged.
  TestOp gradient(R"(
!x = memref<2x16x1024x64xf16>
!lse = memref<2x16x1024xf32>
!bias = memref<1x16x1024x1024xf16>
func.func @f(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x, %bias: !bias, %rate: f32, %seed: memref<i64>) {
  tensorcore.attention_grad ins(%x, %x, %x : !x, !x, !x) forward(%x, %lse : !x, !lse) output_grad(%x : !x)
    outs(%dq, %dk, %dv : !x, !x, !x) bias(%bias : !bias) dropout(%rate, %seed : memref<i64>)
  return
})",
                  "sm_80");
  Calibration builtIn = llvm::cantFail(Calibration::read(&hopper.context, ""));
  int found = 0;
  for (auto [index, constant] : llvm::enumerate(builtIn.constants)) {
    if (!constant.name.starts_with("attention"))
      continue;
    ++found;
    Policy changed{INT64_MAX, false, builtIn};
    changed.calibration.constants[index].value *=
        constant.getMax() == 1 ? 0.5 : 4;
    auto matters = [&](const TestOp &op) {
      return llvm::any_of(op.rank(), [&](const Schedule &s) {
        return op.predict(s, changed).seconds != op.predict(s).seconds;
      });
    };
    EXPECT_TRUE(matters(hopper) || matters(ampere) || matters(masked) ||
                matters(paged) || matters(narrow) || matters(gradient))
        << constant.name.str();
  }
  EXPECT_GT(found, 10);
}
