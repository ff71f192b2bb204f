//===- AsyncStoreTest.cpp - st.async --------------------------------------===//

#include "Harness.h"

using namespace mlir::tensorcore::sim;

namespace {
/// Each thread of block 1 sends 16 bytes to block 0, and exits.
class AsyncStoreTest : public KernelTest {
protected:
  AsyncStoreTest() { maxBlocks = kernel.clusterSize = 2; }

  static std::string send(const std::string &base = "%s0",
                          const std::string &barrierRank = "%c0") {
    return when("%bid", "%c1",
                at("%local", base, "%tid", 16) + R"(
      %to = nvvm.mapa %local, %c0 : !llvm.ptr<3> -> !llvm.ptr<7>
      %full = nvvm.mapa %s1024, )" +
                    barrierRank + R"( : !llvm.ptr<3> -> !llvm.ptr<7>
      tc_tile.store_async %tid, %bid, %c8, %c9 to %to signal %full)");
  }

  static std::string receive(const std::string &body) {
    return when("%bid", "%c0", body);
  }

  static std::string expectBytes(const std::string &bytes) {
    return when("%tid", "%c0",
                "nvvm.mbarrier.arrive.expect_tx %s1024, " + bytes +
                    " : !llvm.ptr<3>, i32");
  }

  const std::string sync = "nvvm.cluster.arrive\nnvvm.cluster.wait\n";
  const std::string init = initMBarrier("%s1024", 1) + sync;
  const std::string wait = expectBytes("%c512") + waitMBarrier("%s1024", 0);
  const std::string dump =
      at("%p", "%s0", "%tid", 16) + at("%q", "%out", "%tid", 16) + R"(
    %x = llvm.load %p : !llvm.ptr<3> -> vector<4xi32>
    llvm.store %x, %q : vector<4xi32>, !llvm.ptr<1>
  )";
};
} // namespace

TEST_F(AsyncStoreTest, WaitDeliversTheWords) {
  std::vector<int32_t> expected;
  for (int tid = 0; tid < 32; ++tid)
    expected.insert(expected.end(), {tid, 1, 8, 9});
  expectOutput(init + send() + receive(wait + dump), expected);
  // Here the bytes may complete before they are expected.
  expectOutput(init + send() + sync + receive(wait + dump), expected);
}

TEST_F(AsyncStoreTest, BytesAreInFlightUntilAWait) {
  expectError(init + send() + sync + receive(dump),
              "while a copy is in flight, from tc_tile.store_async");
  expectError(
      init + send() + sync,
      "exit of the block with work in flight, from tc_tile.store_async");
  expectError(init + send() +
                  receive(expectBytes("%c528") + waitMBarrier("%s1024", 0)),
              "0 arrivals and 16 bytes pending");
}

TEST_F(AsyncStoreTest, AsyncProxyNeedsAFenceToReadTheBytes) {
  map = {nullptr, 4, 1, {128}, {}, {128}, 16};
  mapsOutput = true;
  std::string store = when("%tid", "%c0", R"(
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %s0, box[%c0] : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0)");
  std::string fence = "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}\n";
  expectOutput<int32_t>(init + send() + receive(wait + fence + store),
                        {0, 1, 8, 9, 1});
  expectError(init + send() + receive(wait + store), "no fence.proxy.async");
}

TEST_F(AsyncStoreTest, ChecksTheDestination) {
  expectError(init + send("%s8") + sync, "misaligned access to shared memory");
  expectError(init + send("%s32768") + sync,
              "out-of-bounds access of 16 bytes");
  expectError(init + send("%s0", "%c1") + sync,
              "not in the destination's block");
  expectError(send() + sync, "uninitialized mbarrier");
  // The second barrier opens when block 0 exits.
  expectError(init + when("%bid", "%c1", sync) + send(),
              "block 0, which has exited");
  options.capability = 80;
  expectError(R"(
    %to = llvm.addrspacecast %s0 : !llvm.ptr<3> to !llvm.ptr<7>
    tc_tile.store_async %c1, %c1, %c1, %c1 to %to signal %to)",
              "needs sm_90");
}
