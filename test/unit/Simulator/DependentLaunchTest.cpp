//===- DependentLaunchTest.cpp - Accesses before the wait -----------------===//

#include "Harness.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;
using llvm::formatv;
using testing::HasSubstr;

static const std::string kWait = "nvvm.griddepcontrol wait\n";
static const std::string kRelease = "nvvm.griddepcontrol launch_dependents\n";

static std::string readByte(int offset) {
  return at("%r", "%out", formatv("%c{0}", offset), 1) +
         "%x = llvm.load %r : !llvm.ptr<1> -> i8\n";
}

static std::string writeByte(int offset) {
  return at("%w", "%out", formatv("%c{0}", offset), 1) +
         "%y = llvm.trunc %tid : i32 to i8\n"
         "llvm.store %y, %w : i8, !llvm.ptr<1>\n";
}

static auto overlaps(const std::string &writer) {
  return HasSubstr("before griddepcontrol.wait, while " + writer +
                   " may still write it");
}

namespace {
/// The launches of a test share a device, and `%in` and `%out` are one buffer.
class DependentLaunchTest : public KernelTest {
protected:
  DependentLaunchTest() {
    kernel.dependentLaunch = 1;
    restart();
  }

  /// Makes a device that has nothing in flight.
  void restart() {
    device.emplace(options);
    allocate();
    synchronize();
  }

  void allocate() {
    EXPECT_EQ(device->allocate(kBufferBytes, buffer).getMessage(), "");
  }

  void synchronize() {
    EXPECT_EQ(device->fetch(output.data(), buffer, 1, nullptr).getMessage(),
              "");
  }

  std::string launch(const char *name, const std::string &body) {
    auto loaded = loadKernel(*device, name, body);
    if (!loaded)
      return llvm::toString(loaded.takeError());
    runtime::TensorMap encoded{};
    if (map.rank) {
      map.base = buffer;
      EXPECT_EQ(device->encodeTensorMap(map, encoded).getMessage(), "");
    }
    void *parameters[] = {static_cast<void *>(&buffer),
                          static_cast<void *>(&buffer), &encoded};
    kernel.name = name;
    return (*loaded)
        ->launch(kernel, maxBlocks, parameters, nullptr)
        .getMessage();
  }

  /// Reads a byte before the wait, and leaves everything in flight.
  std::string readEarly(int offset) {
    return launch("reader", kRelease + readByte(offset) + kWait);
  }

  std::optional<Simulator> device;
  void *buffer = nullptr;
};
} // namespace

TEST_F(DependentLaunchTest, WritesAndAtomicsMustFollowTheWait) {
  std::string store = "llvm.store %c7, %out : i32, !llvm.ptr<1>\n";
  expectOutput<int32_t>(kRelease + kWait + store, {7});
  std::string fault = "write to global memory before griddepcontrol.wait";
  expectError(kRelease + store + kWait, fault);
  expectError(R"(
    %one = llvm.zext %c1 : i32 to i64
    %old = llvm.atomicrmw add %out, %one monotonic : !llvm.ptr<1>, i64
  )" + kWait,
              fault);
}

TEST_F(DependentLaunchTest, EachThreadMustWait) {
  expectError(when("%tid", "%c0", kWait) + "nvvm.barrier\n" + writeByte(0),
              "before griddepcontrol.wait");
}

TEST_F(DependentLaunchTest, SomeThreadMustWait) {
  expectError(kRelease, "no thread of a dependent launch");
}

TEST_F(DependentLaunchTest, OnlyTheBytesWrittenAreInFlight) {
  // Threads write the odd bytes below 64.
  ASSERT_EQ(launch("writer", kWait + at("%p", "%out", "%tid", 2) + R"(
    %q = llvm.getelementptr %p[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
    %y = llvm.trunc %tid : i32 to i8
    llvm.store %y, %q : i8, !llvm.ptr<1>)"),
            "");
  EXPECT_EQ(readEarly(62), "");
  EXPECT_EQ(readEarly(64), "");
  EXPECT_THAT(readEarly(63), overlaps("kernel 'writer'"));
  EXPECT_THAT(
      launch("wide", "%x = llvm.load %in : !llvm.ptr<1> -> i16\n" + kWait),
      overlaps("kernel 'writer'"));
  EXPECT_EQ(launch("late", kRelease + kWait + readByte(63)), "");
}

TEST_F(DependentLaunchTest, EarlyReleaseLeavesOlderLaunchesInFlight) {
  ASSERT_EQ(launch("first", kWait + writeByte(0)), "");
  ASSERT_EQ(launch("second", kRelease + kWait + writeByte(1)), "");
  EXPECT_THAT(readEarly(0), overlaps("kernel 'first'"));
  EXPECT_THAT(readEarly(1), overlaps("kernel 'second'"));
  ASSERT_EQ(launch("third", kWait + kRelease + writeByte(2)), "");
  EXPECT_EQ(readEarly(0), "");
  EXPECT_EQ(readEarly(1), "");
  EXPECT_THAT(readEarly(2), overlaps("kernel 'third'"));
}

TEST_F(DependentLaunchTest, AnyThreadReleasesForItsBlock) {
  kernel.threads = 128;
  maxBlocks = 4;
  for (const std::string &body :
       {when("%tid", "%c77", kRelease) + kWait, when("%tid", "%c0", kWait)}) {
    // Under the seeds that are left out, the wait may end first.
    for (uint64_t seed : {0, 2, 3, 5}) {
      options.seed = seed;
      restart();
      ASSERT_EQ(launch("first", kWait + writeByte(0)), "");
      ASSERT_EQ(launch("second", body), "");
      EXPECT_THAT(readEarly(0), overlaps("kernel 'first'")) << "seed " << seed;
    }
  }
}

TEST_F(DependentLaunchTest, OneBlockHoldsDependentsBack) {
  maxBlocks = 2;
  ASSERT_EQ(launch("first", kWait + writeByte(0)), "");
  ASSERT_EQ(launch("second", when("%bid", "%c0", kRelease) + kWait), "");
  EXPECT_EQ(readEarly(0), "");
}

TEST_F(DependentLaunchTest, OrdinaryLaunchOverlapsOnlyItsSuccessor) {
  ASSERT_EQ(launch("first", kWait + writeByte(0)), "");
  kernel.dependentLaunch = 0;
  ASSERT_EQ(launch("second", kRelease + readByte(0) + writeByte(1)), "");
  kernel.dependentLaunch = 1;
  EXPECT_EQ(readEarly(0), "");
  EXPECT_THAT(readEarly(1), overlaps("kernel 'second'"));
}

TEST_F(DependentLaunchTest, CallersWritesAreInFlightUntilAWait) {
  ASSERT_FALSE(device->copyToDevice(buffer, input.data(), 40000).failed());
  for (int offset : {0, 20000, 39999})
    EXPECT_THAT(readEarly(offset), overlaps("the caller")) << offset;
  EXPECT_EQ(readEarly(40000), "");
  ASSERT_EQ(launch("waiter", kWait), "");
  EXPECT_EQ(readEarly(0), "");

  allocate();
  ASSERT_EQ(launch("writer", kRelease + kWait + writeByte(20000)), "");
  EXPECT_THAT(readEarly(20000), overlaps("kernel 'writer'"));
  EXPECT_THAT(readEarly(20001), overlaps("the caller"));
  synchronize();
  EXPECT_EQ(readEarly(20001), "");
}

TEST_F(DependentLaunchTest, ConstantsAreNotInFlight) {
  allocate();
  ASSERT_FALSE(device->initialize(buffer, input.data(), 40000).failed());
  for (int offset : {0, 20000, 39999})
    EXPECT_EQ(readEarly(offset), "") << offset;
  EXPECT_THAT(readEarly(40000), overlaps("the caller"));
}

TEST_F(DependentLaunchTest, CopiesAreChecked) {
  kernel.threads = 1;
  map = {nullptr, 4, 2, {32, 8}, {128}, {8, 8}, 16};
  auto loadBox = [](const std::string &column) {
    return kRelease + initMBarrier("%s8192", 1) + R"(
      %to = llvm.addrspacecast %s0 : !llvm.ptr<3> to !llvm.ptr<7>
      %hint = llvm.zext %c1 : i32 to i64
      nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %s8192, box[)" +
           column + R"(, %c0] l2_cache_hint = %hint : !llvm.ptr<7>, !llvm.ptr
      nvvm.mbarrier.arrive.expect_tx %s8192, %c256 : !llvm.ptr<3>, i32
    )" + waitMBarrier("%s8192", 0) +
           kWait;
  };
  ASSERT_EQ(launch("writer", kWait + R"(
    %zeros = llvm.mlir.zero : vector<64xi32>
    llvm.store %zeros, %s0 : vector<64xi32>, !llvm.ptr<3>
    nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %s0, box[%c0, %c0] : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0)"),
            "");
  // The rows of the two boxes interleave.
  EXPECT_EQ(launch("reader", loadBox("%c8")), "");
  EXPECT_THAT(launch("reader", loadBox("%c4")), overlaps("kernel 'writer'"));
  EXPECT_THAT(launch("reader", "nvvm.cp.async.shared.global %s0, %in, 4, cache "
                               "= ca : !llvm.ptr<3>, !llvm.ptr<1>"),
              overlaps("kernel 'writer'"));
}
