//===- SyncTest.cpp - Warps, barriers and clusters ------------------------===//

#include "Harness.h"

#include <set>

using namespace mlir::tensorcore::sim;

using SyncTest = KernelTest;

static std::string storePerThread(const std::string &value) {
  return at("%mine", "%out", "%tid", 4) + "llvm.store " + value +
         ", %mine : i32, !llvm.ptr<1>\n";
}

TEST_F(SyncTest, Shuffles) {
  auto check = [&](const std::string &kind, const std::string &operands,
                   int (*getSource)(int)) {
    std::vector<int32_t> expected(32);
    for (int lane = 0; lane < 32; ++lane)
      expected[lane] = getSource(lane);
    expectOutput("%x = nvvm.shfl.sync " + kind + " %c-1, %tid, " + operands +
                     " : i32 -> i32\n" + storePerThread("%x"),
                 expected);
  };
  check("idx", "%c5, %c31", [](int) { return 5; });
  // Segments of 8 lanes: (32 - 8) << 8 | 31.
  check("idx", "%c1, %c6175", [](int lane) { return lane / 8 * 8 + 1; });
  check("bfly", "%c3, %c31", [](int lane) { return lane ^ 3; });
  check("up", "%c2, %c0", [](int lane) { return lane < 2 ? lane : lane - 2; });
  check("down", "%c2, %c31",
        [](int lane) { return lane > 29 ? lane : lane + 2; });
}

TEST_F(SyncTest, ElectsOneLane) {
  ASSERT_EQ(run(R"(
    %p = nvvm.elect.sync -> i1
    %x = llvm.zext %p : i1 to i32
  )" + storePerThread("%x")),
            "");
  EXPECT_EQ(std::count(output.begin(), output.begin() + 128, 1), 1);
}

TEST_F(SyncTest, ReportsLanesThatDoNotConverge) {
  expectError(when("%tid", "%c3", "nvvm.bar.warp.sync %c-1 : i32") +
                  "nvvm.barrier",
              "waits for lanes 0xfffffff7 of the warp");
  expectError("nvvm.bar.warp.sync %c1 : i32", "not in its own member mask");
}

TEST_F(SyncTest, SeedsChangeTheOrderAndRepeat) {
  kernel.threads = 256;
  std::string race = "llvm.store %tid, %out : i32, !llvm.ptr<1>";
  std::set<int> lastWarps;
  for (options.seed = 0; options.seed < kSeeds; ++options.seed) {
    ASSERT_EQ(run(race), "");
    int last = output[0];
    ASSERT_EQ(run(race), "");
    EXPECT_EQ(output[0], last);
    lastWarps.insert(last / 32);
  }
  EXPECT_GT(lastWarps.size(), 1U);
}

TEST_F(SyncTest, BarrierOrdersWarps) {
  kernel.threads = 128;
  auto exchange = [](const std::string &barrier) {
    return at("%p", "%s0", "%tid", 4) +
           "llvm.store %tid, %p : i32, !llvm.ptr<3>\n" + barrier +
           "\n%other = llvm.xor %tid, %c32 : i32\n" +
           at("%q", "%s0", "%other", 4) +
           "%x = llvm.load %q : !llvm.ptr<3> -> i32\n" + storePerThread("%x");
  };
  std::vector<int32_t> expected(128);
  for (int tid = 0; tid < 128; ++tid)
    expected[tid] = tid ^ 32;
  expectOutput(exchange("nvvm.barrier"), expected);
  expectOutput(exchange("%id = llvm.lshr %tid, %c6 : i32\n"
                        "nvvm.barrier id = %id number_of_threads = %c64"),
               expected);
  expectError(exchange(""), "unwritten shared memory");
}

TEST_F(SyncTest, BarrierArriveCountsButDoesNotWait) {
  kernel.threads = 64;
  // Warp 1 writes, arrives at barrier 1, and then waits for warp 0 at
  // barrier 2.
  auto handOver = [](const std::string &arrive) {
    return "%wid = llvm.lshr %tid, %c5 : i32\n" +
           when("%wid", "%c1",
                "llvm.store %c9, %s0 : i32, !llvm.ptr<3>\n" + arrive +
                    "\nnvvm.barrier id = %c2 number_of_threads = %c64") +
           when("%wid", "%c0",
                "nvvm.barrier id = %c2 number_of_threads = %c64\n"
                "nvvm.barrier id = %c1 number_of_threads = %c64") +
           "%x = llvm.load %s0 : !llvm.ptr<3> -> i32\n" + storePerThread("%x");
  };
  expectOutput(
      handOver("nvvm.barrier.arrive id = %c1 number_of_threads = %c64"),
      std::vector<int32_t>(64, 9));
  expectError(handOver(""), "barrier 1, which has 32 of 64 threads");
}

TEST_F(SyncTest, BarrierDoesNotWaitForExitedThreads) {
  kernel.threads = 96;
  expectOutput<int32_t>(
      when("%tid", "%c0", "nvvm.barrier\n" + storePerThread("%c9")), {9, -1});
}

TEST_F(SyncTest, DeadlockSaysWhoWaitsForWhat) {
  kernel.threads = 64;
  EXPECT_EQ(run("nvvm.barrier id = %c1 number_of_threads = %c96"),
            "kernel 'k': deadlock\n  in block 0, threads 0-63: nvvm.barrier at "
            "k.mlir:2:1 waits for barrier 1, which has 64 of 96 threads");
  expectError(initMBarrier("%s8", 65) +
                  "nvvm.mbarrier.arrive %s8 : !llvm.ptr<3>\n" +
                  waitMBarrier("%s8", 0),
              "phase 0 of the mbarrier at offset 8, with 1 arrivals and 0 "
              "bytes pending");
}

TEST_F(SyncTest, MBarrierAlternatesPhases) {
  kernel.threads = 64;
  std::string arrive = "nvvm.mbarrier.arrive %s0 : !llvm.ptr<3>\n";
  expectOutput<int32_t>(
      initMBarrier("%s0", 64) + waitMBarrier("%s0", 1) + arrive +
          waitMBarrier("%s0", 0) +
          when("%tid", "%c63", "llvm.store %c5, %s16 : i32, !llvm.ptr<3>") +
          arrive + waitMBarrier("%s0", 1) +
          "%x = llvm.load %s16 : !llvm.ptr<3> -> i32\n" + storePerThread("%x"),
      std::vector<int32_t>(64, 5));
}

TEST_F(SyncTest, ReportsMisusedMBarriers) {
  std::string arrive = "nvvm.mbarrier.arrive %s0 : !llvm.ptr<3>";
  expectError(arrive, "uninitialized mbarrier");
  expectError(waitMBarrier("%s0", 1), "uninitialized mbarrier");
  expectError(initMBarrier("%s0", 0), "cannot expect 0 arrivals");
  expectError(initMBarrier("%s0", 1) + arrive, "no wait has seen");
  expectError(initMBarrier("%s0", 1) +
                  "nvvm.mbarrier.arrive %s0, %c2 : !llvm.ptr<3>",
              "2 arrivals at an mbarrier that has 1 pending");
  expectError(initMBarrier("%s0", 1) +
                  "llvm.store %tid, %s4 : i32, !llvm.ptr<3>",
              "holds an mbarrier");
}

TEST_F(SyncTest, BlocksOfAClusterSignalEachOther) {
  maxBlocks = kernel.clusterSize = 2;
  std::string init = initMBarrier("%s0", 32);
  std::string sync = "nvvm.cluster.arrive.relaxed\nnvvm.cluster.wait\n";
  std::string signal = R"(
    %peer = llvm.xor %bid, %c1 : i32
    %remote = nvvm.mapa %s0, %peer : !llvm.ptr<3> -> !llvm.ptr<7>
    nvvm.mbarrier.arrive %remote : !llvm.ptr<7>
  )";
  std::string wait = waitMBarrier("%s0", 0) + storePerThread("%c1");
  expectOutput<int32_t>(init + sync + signal + wait, {1});
  expectErrorSometimes(init + signal + wait, "uninitialized mbarrier");
  expectErrorSometimes(init + sync + signal, "which has exited");
  expectError("nvvm.cluster.wait", "without an arrival");
  maxBlocks = kernel.clusterSize = 1;
  expectError(signal, "rank 1 of a cluster of 1");
}

TEST_F(SyncTest, WarpgroupsShareTheRegisterFile) {
  kernel.threads = 384;
  EXPECT_EQ(run("nvvm.setmaxregister increase 168"), "");
  expectError("nvvm.setmaxregister increase 176", "an SM has 65536");
  kernel.threads = 96;
  expectError("nvvm.setmaxregister decrease 40", "the rest of the warpgroup");
}
