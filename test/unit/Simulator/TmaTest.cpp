//===- TmaTest.cpp - Copies through tensor maps ---------------------------===//

#include "Harness.h"

#include <numeric>

using namespace mlir::tensorcore::sim;

namespace {
/// The tensor has 20 rows of 30 words, 32 apart, and a word holds its index.
class TmaTest : public KernelTest {
protected:
  TmaTest() {
    std::vector<int32_t> words(kBufferBytes / 4);
    std::iota(words.begin(), words.end(), 0);
    setInput(words);
    map = {nullptr, 4, 2, {30, 20}, {128}, {8, 8}, 16};
    kernel.threads = 64;
  }

  /// Thread 0 loads a box to `%s0`, and then expects its bytes on `%s8192`.
  static std::string load(const std::string &box, int bytes) {
    return initMBarrier("%s8192", 1) +
           when("%tid", "%c0",
                R"(
      %to = llvm.addrspacecast %s0 : !llvm.ptr<3> to !llvm.ptr<7>
      nvvm.prefetch tensormap, %map : !llvm.ptr
      nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %s8192, box[)" +
                    box + "] : !llvm.ptr<7>, !llvm.ptr\n" + expectBytes(bytes));
  }

  static std::string expectBytes(int bytes) {
    return "nvvm.mbarrier.arrive.expect_tx %s8192, %c" + std::to_string(bytes) +
           " : !llvm.ptr<3>, i32\n";
  }

  /// Each thread copies `words` from shared memory to `%out`.
  static std::string dump(int words) {
    std::string type = "vector<" + std::to_string(words) + "xi32>";
    return at("%p", "%s0", "%tid", 4 * words) +
           at("%q", "%out", "%tid", 4 * words) +
           "%x = llvm.load %p : !llvm.ptr<3> -> " + type +
           "\nllvm.store %x, %q : " + type + ", !llvm.ptr<1>\n";
  }

  /// Threads write their indices as a box, and thread 0 stores it.
  static std::string store(const std::string &fence, const std::string &after,
                           const std::string &box = "%c24, %c18") {
    return at("%p", "%s0", "%tid", 4) +
           "llvm.store %tid, %p : i32, !llvm.ptr<3>\n" + fence +
           "\nnvvm.barrier\n" +
           when("%tid", "%c0",
                "nvvm.cp.async.bulk.tensor.global.shared.cta %map, %s0, box[" +
                    box + "] : !llvm.ptr, !llvm.ptr<3>\n" +
                    "nvvm.cp.async.bulk.commit.group\n" + after);
  }

  const std::string wait = waitMBarrier("%s8192", 0);
  const std::string fence =
      "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = "
      "#nvvm.shared_space<cta>}";
  const std::string drain = "nvvm.cp.async.bulk.wait_group 0 {read}";
};
} // namespace

TEST_F(TmaTest, LoadFillsWhatIsOutOfBoundsWithZeros) {
  std::vector<int32_t> expected;
  for (int row = -2; row < 6; ++row)
    for (int column = 24; column < 32; ++column)
      expected.push_back(row >= 0 && column < 30 ? row * 32 + column : 0);
  expectOutput(load("%c24, %c-2", 256) + wait + dump(1), expected);
}

TEST_F(TmaTest, LoadSwizzles) {
  map.sizes[0] = 32;
  // Each pattern lists the chunks of 8 rows in memory order, as the PTX manual
  // draws them.
  std::pair<int, std::string> patterns[] = {{32, "01010101"
                                                 "10101010"},
                                            {64, "01230123"
                                                 "10321032"
                                                 "23012301"
                                                 "32103210"},
                                            {128, "01234567"
                                                  "10325476"
                                                  "23016745"
                                                  "32107654"
                                                  "45670123"
                                                  "54761032"
                                                  "67452301"
                                                  "76543210"}};
  for (const auto &[width, pattern] : patterns) {
    map.swizzle = width;
    map.box[0] = width / 4;
    std::vector<int32_t> expected(size_t{2} * width);
    for (int word = 0; word < 2 * width; ++word)
      expected[word] =
          word * 4 / width * 32 + (pattern[word / 4] - '0') * 4 + word % 4;
    expectOutput(load("%c0, %c0", 8 * width) + wait + dump(width / 32),
                 expected);
  }
}

TEST_F(TmaTest, LoadsOtherRanks) {
  std::vector<int32_t> expected(64);
  map = {nullptr, 4, 1, {1000}, {}, {64}, 16};
  std::iota(expected.begin(), expected.end(), 8);
  expectOutput(load("%c8", 256) + wait + dump(1), expected);

  map = {nullptr,         4, 5, {4, 3, 3, 3, 3}, {16, 64, 256, 1024},
         {4, 2, 2, 2, 2}, 16};
  for (int i = 0; i < 64; ++i)
    expected[i] = i % 4 + (i / 4 % 2 + 1) * 4 + i / 8 % 2 * 16 +
                  i / 16 % 2 * 64 + (i / 32 + 1) * 256;
  expectOutput(load("%c0, %c1, %c0, %c0, %c1", 256) + wait + dump(1), expected);
}

/// The tensor is two images of 3 rows of 4 pixels, with 4 channels. Windows
/// start at rows -1 and 0, and at columns -1 and 1.
TEST_F(TmaTest, Im2colWalksThePixelsBetweenTheCorners) {
  map = {nullptr, 4, 4, {4, 4, 3, 2}, {16, 64, 192}, {4, 8, 1, 1}, 16};
  map.im2col = true;
  map.walks = {{{-1, -1, 2}, {-1, -2, 1}}};
  auto loadAt = [](const std::string &pixel, const std::string &offset) {
    return initMBarrier("%s8192", 1) +
           when(
               "%tid", "%c0",
               R"(
      %to = llvm.addrspacecast %s0 : !llvm.ptr<3> to !llvm.ptr<7>
      %w = llvm.mlir.constant(0 : i16) : i16
      %h = llvm.trunc )" +
                   offset + R"( : i32 to i16
      nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %s8192, box[%c0, )" +
                   pixel +
                   ", %c0] im2col[%w, %h] {mode = #nvvm.tma_load_mode<im2col>} "
                   ": !llvm.ptr<7>, !llvm.ptr\n" +
                   expectBytes(128));
  };
  kernel.threads = 32;
  std::vector<int32_t> expected;
  // Every other pixel is padding, and the last is past the second image.
  for (int pixel : {1, -1, 5, -1, 13, -1, 17, -1})
    for (int channel = 0; channel < 4; ++channel)
      expected.push_back(pixel < 0 ? 0 : 4 * pixel + channel);
  expectOutput(loadAt("%c1, %c-1", "%c1") + wait + dump(1), expected);

  expectError(loadAt("%c1, %c1", "%c1"), "lies outside the corners");
  expectError(loadAt("%c1, %c0", "%c256"), "offset 256 is too large");
  expectError(load("%c0, %c0, %c0, %c0", 128), "encoded for another mode");
}

TEST_F(TmaTest, LoadsIntoItsOwnBlockWithAPredicatedArrival) {
  std::string body = initMBarrier("%s8192", 1) + R"(
    %first = llvm.icmp "eq" %tid, %c0 : i32
    nvvm.mbarrier.arrive.expect_tx %s8192, %c256, predicate = %first : !llvm.ptr<3>, i32, i1)";
  body += when("%tid", "%c0", R"(
    %hint = llvm.mlir.constant(0 : i64) : i64
    nvvm.cp.async.bulk.tensor.shared.cluster.global %s0, %map, %s8192, box[%c4, %c1] l2_cache_hint = %hint {isCTAOnly = true} : !llvm.ptr<3>, !llvm.ptr)");
  expectOutput<int32_t>(body + wait + dump(1), {36, 37});
}

TEST_F(TmaTest, MulticastFillsAndSignalsEveryBlock) {
  maxBlocks = kernel.clusterSize = 2;
  std::string body = initMBarrier("%s8192", 1) + R"(
      nvvm.cluster.arrive
      nvvm.cluster.wait
      %either = llvm.or %tid, %bid : i32)" +
                     when("%either", "%c0", R"(
      %to = llvm.addrspacecast %s0 : !llvm.ptr<3> to !llvm.ptr<7>
      %both = llvm.mlir.constant(3 : i16) : i16
      nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %s8192, box[%c4, %c1] multicast_mask = %both : !llvm.ptr<7>, !llvm.ptr)") +
                     when("%tid", "%c0", expectBytes(256)) + wait +
                     at("%q", "%out", "%bid", 4) + R"(
      %x = llvm.load %s0 : !llvm.ptr<3> -> i32
      llvm.store %x, %q : i32, !llvm.ptr<1>)";
  expectOutput<int32_t>(body, {36, 36});
}

TEST_F(TmaTest, ReportsBrokenLoads) {
  std::string origin = "%c0, %c0";
  expectError(load(origin, 256) + "nvvm.barrier\n" + dump(1),
              "while a copy is in flight, from nvvm.cp.async.bulk.tensor");
  expectError(load(origin, 256), "exit of the block with work in flight");
  expectError(load(origin, 512) + wait, "0 arrivals and 256 bytes pending");
  expectError(load("%c1, %c0", 256), "misaligned box");
  expectError(load("%c0", 256), "1 coordinates for a tensor map of rank 2");
  map.sizes[1] = 1000;
  expectError(load("%c0, %c508", 256), "out-of-bounds access");
  map.rank = 0;
  expectError(load(origin, 256), "not encoded");
}

TEST_F(TmaTest, ALoadOverWhatThreadsReadNeedsAProxyFence) {
  auto reload = [&](const std::string &reader, const std::string &loader) {
    return load("%c4, %c1", 256) + wait + dump(1) + reader +
           "\nnvvm.barrier\n" + when("%tid", "%c0", loader + R"(
      %again = llvm.addrspacecast %s0 : !llvm.ptr<3> to !llvm.ptr<7>
      nvvm.cp.async.bulk.tensor.shared.cluster.global %again, %map, %s8192, box[%c0, %c0] : !llvm.ptr<7>, !llvm.ptr
      )" + expectBytes(256)) +
           waitMBarrier("%s8192", 1);
  };
  expectOutput<int32_t>(reload(fence, ""), {36, 37});
  expectOutput<int32_t>(reload("", fence), {36, 37});
  expectError(reload("", ""), "no fence.proxy.async since warp 0");
}

TEST_F(TmaTest, StoreIsClippedToTheTensor) {
  mapsOutput = true;
  std::vector<int32_t> expected(1024, -1);
  for (int row = 18; row < 20; ++row)
    for (int column = 24; column < 30; ++column)
      expected[row * 32 + column] = (row - 18) * 8 + column - 24;
  expectOutput(store(fence, drain), expected);
}

TEST_F(TmaTest, ReportsBrokenStores) {
  mapsOutput = true;
  expectError(store("", drain), "no fence.proxy.async");
  expectError(store(fence, ""), "exit with work in flight");
  expectError(store(fence, "nvvm.cp.async.bulk.wait_group 1\n"
                           "llvm.store %tid, %s0 : i32, !llvm.ptr<3>"),
              "may still be read by nvvm.cp.async.bulk.tensor.global");
  expectError(store(fence, drain, "%c0, %c-1"), "negative coordinate");
}
