//===- AtomicTest.cpp - Clusters that communicate -------------------------===//

#include "Harness.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::tensorcore::sim;
using llvm::formatv;

static const std::string kFence = "llvm.fence syncscope(\"device\") acq_rel\n";
static const std::string kNoRelease =
    "with no release and atomic write by the writer";
static const std::string kNoAcquire =
    "with no atomic read and acquire by the reader";

/// The atomics work on the first i64 of `%in`, which starts as zero.
static std::string loadWord(const std::string &name,
                            const std::string &ordering = "monotonic") {
  return formatv("{0} = llvm.load %in atomic syncscope(\"device\") {1} "
                 "{{alignment = 8} : !llvm.ptr<1> -> i64\n",
                 name, ordering);
}

static std::string storeWord(const std::string &value,
                             const std::string &ordering = "monotonic") {
  return formatv("llvm.store {0}, %in atomic syncscope(\"device\") {1} "
                 "{{alignment = 8} : i64, !llvm.ptr<1>\n",
                 value, ordering);
}

static std::string increment(const std::string &ordering = "monotonic") {
  return formatv("%old = llvm.atomicrmw add %in, %one syncscope(\"device\") "
                 "{0} : !llvm.ptr<1>, i64\n",
                 ordering);
}

/// Loops until the word is at least `count`.
static std::string spin(const std::string &count,
                        const std::string &ordering = "monotonic") {
  return "llvm.br ^spin\n^spin:\n" + loadWord("%seen", ordering) + R"(
    %low = llvm.trunc %seen : i64 to i32
    %short = llvm.icmp "slt" %low, )" +
         count + R"( : i32
    llvm.cond_br %short, ^spin, ^done
  ^done:
  )";
}

namespace {
class AtomicTest : public KernelTest {
protected:
  AtomicTest() { maxBlocks = 4; }

  /// Each block writes its index to word 1 + `%bid` of `%out`, and the last
  /// block to arrive writes their sum to word 0. `arrive` defines `%old`.
  std::string reduce(const std::string &before, const std::string &arrive,
                     const std::string &after = "") const {
    return one + at("%slot", "%out", "%bid", 4) +
           "%partial = llvm.getelementptr %slot[1] : (!llvm.ptr<1>) -> "
           "!llvm.ptr<1>, i32\n" +
           before + "nvvm.barrier\n" +
           when("%tid", "%c0",
                arrive + "%count = llvm.trunc %old : i64 to i32\nllvm.store "
                         "%count, %s0 : i32, !llvm.ptr<3>") +
           after +
           "nvvm.barrier\n%arrived = llvm.load %s0 : !llvm.ptr<3> -> i32\n" +
           when("%arrived", "%c3", at("%all", "%out", "%c1", 4) + R"(
      %terms = llvm.load %all {alignment = 4} : !llvm.ptr<1> -> vector<4xi32>
      %sum = "llvm.intr.vector.reduce.add"(%terms) : (vector<4xi32>) -> i32
      llvm.store %sum, %out : i32, !llvm.ptr<1>)");
  }

  const std::string one = "%one = llvm.zext %c1 : i32 to i64\n";
  const std::string storePartial =
      "llvm.store %bid, %partial : i32, !llvm.ptr<1>\n";
};
} // namespace

TEST_F(AtomicTest, LastArriverSeesEveryPartial) {
  kernel.threads = 64;
  expectOutput<int32_t>(reduce(storePartial, kFence + increment() + kFence),
                        {6});
  expectOutput<int32_t>(reduce(storePartial, increment("acq_rel")), {6});
  kernel.clusterSize = 2;
  expectOutput<int32_t>(reduce(storePartial, kFence + increment() + kFence),
                        {6});
}

TEST_F(AtomicTest, LoadAndStoreLoseAnArrival) {
  std::string body =
      reduce(storePartial, kFence + loadWord("%old") +
                               "%next = llvm.add %old, %one : i64\n" +
                               storeWord("%next") + kFence);
  std::vector<uint8_t> sums;
  for (options.seed = 0; options.seed < kSeeds; ++options.seed) {
    ASSERT_EQ(run(body), "") << "seed " << options.seed;
    sums.push_back(output[0]);
  }
  // If no block finds itself last, the sum stays unwritten.
  EXPECT_THAT(sums, testing::Contains(0xff));
}

TEST_F(AtomicTest, CountingBeforeStoringLoses) {
  expectErrorSometimes(reduce("", kFence + increment() + kFence, storePartial),
                       kNoRelease);
}

TEST_F(AtomicTest, ReportsMissingFences) {
  expectError(reduce(storePartial, increment() + kFence), kNoRelease);
  expectError(reduce(storePartial, increment("acquire")), kNoRelease);
  expectError(reduce(storePartial, "llvm.fence syncscope(\"block\") acq_rel\n" +
                                       increment() + kFence),
              kNoRelease);
  expectError(reduce(storePartial, kFence + increment()), kNoAcquire);
  expectError(reduce(storePartial, increment("release")), kNoAcquire);
}

TEST_F(AtomicTest, StoreReleasesAndLoadAcquires) {
  maxBlocks = 2;
  auto handOver = [&](const std::string &store, const std::string &load) {
    return one + at("%p", "%out", "%c1", 4) +
           when("%bid", "%c0",
                "llvm.store %c7, %p : i32, !llvm.ptr<1>\n" +
                    storeWord("%one", store)) +
           when("%bid", "%c1", spin("%c1", load) + R"(
      %x = llvm.load %p : !llvm.ptr<1> -> i32
      llvm.store %x, %out : i32, !llvm.ptr<1>)");
  };
  expectOutput<int32_t>(handOver("release", "acquire"), {7});
  expectError(handOver("monotonic", "acquire"),
              "which block 0 wrote, " + kNoRelease);
  expectError(handOver("release", "monotonic"), kNoAcquire);
}

TEST_F(AtomicTest, BlocksMayReadWhatTheyAllWrote) {
  kernel.threads = 1;
  // Every block writes before any block reads.
  auto share = [&](const std::string &value) {
    return one + "llvm.store " + value + ", %out : i32, !llvm.ptr<1>\n" +
           increment() + spin("%c4") +
           "%x = llvm.load %out : !llvm.ptr<1> -> i32";
  };
  expectOutput<int32_t>(share("%c7"), {7});
  expectError(share("%bid"), kNoRelease);
}

TEST_F(AtomicTest, NeighboringBytesDoNotRace) {
  kernel.threads = 1;
  auto readBack = [&](const std::string &type) {
    return one + at("%p", "%out", "%bid", 1) + R"(
      %byte = llvm.trunc %bid : i32 to i8
      llvm.store %byte, %p : i8, !llvm.ptr<1>
    )" + increment() +
           spin("%c4") +
           "%x = llvm.load %p {alignment = 1} : !llvm.ptr<1> -> " + type;
  };
  expectOutput<uint8_t>(readBack("i8"), {0, 1, 2, 3});
  expectError(readBack("i16"), kNoRelease);
}

TEST_F(AtomicTest, SpinningLetsEveryResidentThreadRun) {
  kernel.threads = 96;
  expectOutput<int32_t>(one + increment() + spin("%c384") +
                            "llvm.store %low, %out : i32, !llvm.ptr<1>",
                        {384});
}

TEST_F(AtomicTest, SpinningLetsCopiesLand) {
  maxBlocks = 1;
  kernel.threads = 64;
  expectOutput<int32_t>(one + initMBarrier("%s16", 1) + when("%tid", "%c0", R"(
      %to = nvvm.mapa %s0, %c0 : !llvm.ptr<3> -> !llvm.ptr<7>
      %full = nvvm.mapa %s16, %c0 : !llvm.ptr<3> -> !llvm.ptr<7>
      tc_tile.store_async %c1, %c1, %c1, %c1 to %to signal %full
      nvvm.mbarrier.arrive.expect_tx %s16, %c16 : !llvm.ptr<3>, i32
    )" + waitMBarrier("%s16", 0) + increment()) +
                            spin("%c1") +
                            "llvm.store %low, %out : i32, !llvm.ptr<1>",
                        {1});
}

TEST_F(AtomicTest, SmsLimitTheResidentClustersToTwoOrMore) {
  kernel.threads = 1;
  kernel.persistent = 0;
  maxBlocks = 40;
  // Each block counts itself in and out, and records how many others it met.
  std::string body = one + increment() + kFence + kFence + kFence + R"(
    %minus = llvm.sext %c-1 : i32 to i64
    %left = llvm.atomicrmw add %in, %minus monotonic : !llvm.ptr<1>, i64
    %others = llvm.trunc %old : i64 to i8
  )" + at("%p", "%out", "%bid", 1) +
                     "llvm.store %others, %p : i8, !llvm.ptr<1>";
  for (auto [sms, resident] : {std::pair(1, 2), std::pair(3, 3)}) {
    options.smCount = sms;
    for (options.seed = 0; options.seed < kSeeds; ++options.seed) {
      ASSERT_EQ(run(body), "");
      EXPECT_EQ(*std::max_element(output.begin(), output.begin() + 40) + 1,
                resident)
          << "seed " << options.seed;
    }
  }
}
