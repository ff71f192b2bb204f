//===- WgmmaTest.cpp - wgmma and its accumulators -------------------------===//

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir::tensorcore::sim;
using llvm::formatv;

namespace {
/// A is 64x16 at offset 0 of shared memory, and B is 16x128 at offset 16384.
class WgmmaTest : public KernelTest {
protected:
  static constexpr int kN = 128, kOffsetOfB = 16384;

  WgmmaTest() {
    kernel.threads = 128;
    layOut(128, false);
  }

  static float getA(int m, int k) { return float((m * 7 + k * k) % 11 - 5); }
  static float getB(int n, int k) { return float((k * 5 + n * n) % 13 - 6); }

  /// Lays out both operands by the PTX manual's table of canonical layouts.
  void layOut(int width, bool isMNMajor) {
    const int t = 8, chunks = width / 16;
    // The leading and stride offsets are in elements, and are chosen so that
    // nothing overlaps.
    const int lbo = width == 16 ? 64 : 16 * chunks * t;
    const int sbo = width == 16 ? 128 : 8 * chunks * t;
    auto locate = [&](int mn, int k) {
      int element = 0;
      if (isMNMajor && width == 16)
        element = mn % t + mn / t * sbo + k % 8 * t + k / 8 * lbo;
      else if (isMNMajor)
        element = mn % t + mn / t % chunks * t + mn / t / chunks * lbo +
                  k % 8 * chunks * t + k / 8 * sbo;
      else
        element = mn % 8 * chunks * t + mn / 8 * sbo + k % t +
                  k / t * (width == 16 ? lbo : t);
      return element ^ element / 64 % chunks * t;
    };
    std::vector<uint16_t> image(kOffsetOfB);
    for (int k = 0; k < 16; ++k) {
      for (int m = 0; m < 64; ++m)
        image[locate(m, k)] = encodeFloat(getA(m, k), type);
      for (int n = 0; n < kN; ++n)
        image[kOffsetOfB / 2 + locate(n, k)] = encodeFloat(getB(n, k), type);
    }
    setInput(image);
    uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
    descriptor = mode << 62 | uint64_t(sbo / 8) << 32 | uint64_t(lbo / 8) << 16;
    transposes = isMNMajor ? "{transpose_a, transpose_b}" : "";
  }

  /// Fills shared memory, and defines `%a`, `%b`, `%poison`, `%yes` and `%no`.
  std::string setUp(bool isFenced = true) const {
    return at("%p", "%in", "%tid", 256) + at("%r", "%s0", "%tid", 256) +
           formatv(
               R"(
      %v = llvm.load %p {{alignment = 16} : !llvm.ptr<1> -> vector<64xi32>
      llvm.store %v, %r {{alignment = 16} : vector<64xi32>, !llvm.ptr<3>
      {0}
      nvvm.barrier
      %address = llvm.ptrtoint %s0 : !llvm.ptr<3> to i32
      %low = llvm.lshr %address, %c4 : i32
      %start = llvm.zext %low : i32 to i64
      %bitsA = llvm.mlir.constant({1} : i64) : i64
      %bitsB = llvm.mlir.constant({2} : i64) : i64
      %a = llvm.add %start, %bitsA : i64
      %b = llvm.add %start, %bitsB : i64
      %poison = llvm.mlir.poison : {3}
      %yes = llvm.mlir.constant(true) : i1
      %no = llvm.mlir.constant(false) : i1
    )",
               isFenced ? "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}"
                        : "",
               int64_t(descriptor), int64_t(descriptor + kOffsetOfB / 16),
               accTy)
               .str();
  }

  std::string fence(const char *to, const char *from) const {
    return formatv("{0} = tc_tile.wgmma_fence {1} : {2}\n", to, from, accTy);
  }
  std::string multiply(const char *to, const char *from,
                       const char *accumulate) const {
    return formatv("{0} = tc_tile.wgmma {1} %a, {1} %b, {2}, {3} {4} : {5}\n",
                   to, type, from, accumulate, transposes, accTy);
  }
  std::string wait(const char *to, const char *from, int pending) const {
    return formatv("{0} = tc_tile.wgmma_wait {1} pending {2} : {3}\n", to, from,
                   pending, accTy);
  }
  std::string store(const char *from) const {
    return at("%q", "%out", "%tid", kN * 2) +
           formatv("llvm.store {0}, %q : {1}, !llvm.ptr<1>\n", from, accTy)
               .str();
  }
  /// Issues and commits one wgmma, whose result is `%d`.
  std::string issue() const {
    return fence("%f", "%poison") + multiply("%d", "%f", "%no") + commit;
  }

  /// Each thread's accumulator registers after `times` wgmmas.
  static std::vector<float> getExpected(float times = 1) {
    std::vector<float> registers;
    for (int tid = 0; tid < 128; ++tid) {
      for (int column = tid % 4 * 2; column < kN; column += 8) {
        for (int i = 0; i < 4; ++i) {
          float sum = 0;
          for (int k = 0; k < 16; ++k)
            sum += getA(tid / 32 * 16 + tid % 32 / 4 + i / 2 * 8, k) *
                   getB(column + i % 2, k);
          registers.push_back(times * sum);
        }
      }
    }
    return registers;
  }

  const std::string accTy = structOf(kN / 2, "f32");
  const std::string commit = "nvvm.wgmma.commit.group.sync.aligned\n";
  std::string type = "bf16", transposes;
  uint64_t descriptor = 0;
};
} // namespace

TEST_F(WgmmaTest, ReadsEveryCanonicalLayout) {
  for (int width : {16, 32, 64, 128}) {
    for (bool isMNMajor : {false, true}) {
      SCOPED_TRACE(formatv("width {0}, MN-major {1}", width, isMNMajor).str());
      type = width == 64 ? "f16" : "bf16";
      layOut(width, isMNMajor);
      expectOutput(setUp() + issue() + wait("%w", "%d", 0) + store("%w"),
                   getExpected());
    }
  }
}

TEST_F(WgmmaTest, WrongSwizzleGivesAWrongResult) {
  descriptor += uint64_t{1} << 62;
  ASSERT_EQ(run(setUp() + issue() + wait("%w", "%d", 0) + store("%w")), "");
  std::vector<float> expected = getExpected(), actual(expected.size());
  std::memcpy(actual.data(), output.data(), actual.size() * sizeof(float));
  EXPECT_NE(actual, expected);
}

TEST_F(WgmmaTest, AccumulatorsStayInFlightAcrossIterations) {
  std::string loop = formatv(R"(
      llvm.br ^loop(%c0, %poison, %poison : i32, {0}, {0})
    ^loop(%i: i32, %x: {0}, %y: {0}):
      %again = llvm.icmp "ne" %i, %c0 : i32
      {1}
      %next = llvm.add %i, %c1 : i32
      %more = llvm.icmp "ult" %next, %c3 : i32
      llvm.cond_br %more, ^loop(%next, %x3, %y4 : i32, {0}, {0}), ^done
    ^done:
    )",
                             accTy,
                             fence("%x1", "%x") + fence("%y1", "%y") +
                                 multiply("%x2", "%x1", "%again") +
                                 multiply("%y2", "%y1", "%again") +
                                 multiply("%y3", "%y2", "%yes") + commit +
                                 wait("%x3", "%x2", 1) + wait("%y4", "%y3", 1));
  std::string body = setUp() + loop + wait("%x5", "%x3", 0);
  expectOutput(body + store("%x5"), getExpected(3));
  expectOutput(body + wait("%y5", "%y4", 0) + store("%y5"), getExpected(6));
  expectError(body + store("%y4"), "before a wait covers");
}

TEST_F(WgmmaTest, StructCopyIsNotARead) {
  std::string both = structOf(kN, "f32");
  // Copies an accumulator into a struct of two, or out of one, at `shift`.
  auto move = [&](const std::string &to, std::string onto, const char *from,
                  int shift, bool isJoin) {
    std::string text;
    for (int i = 0; i < kN / 2; ++i) {
      std::string next = i + 1 == kN / 2 ? to : to + "." + std::to_string(i);
      text += formatv("{0}.e = llvm.extractvalue {1}[{2}] : {3}\n"
                      "{0} = llvm.insertvalue {0}.e, {4}[{5}] : {6}\n",
                      next, from, isJoin ? i : i + shift, isJoin ? accTy : both,
                      onto, isJoin ? i + shift : i, isJoin ? both : accTy);
      onto = next;
    }
    return text;
  };
  std::string loop = formatv(
      R"(
      %none = llvm.mlir.poison : {0}
      llvm.br ^loop(%c0, %none : i32, {0})
    ^loop(%i: i32, %xy: {0}):
      %again = llvm.icmp "ne" %i, %c0 : i32
      {1}
      %next = llvm.add %i, %c1 : i32
      %more = llvm.icmp "ult" %next, %c2 : i32
      llvm.cond_br %more, ^loop(%next, %joined : i32, {0}), ^done
    ^done:
    )",
      both,
      move("%x", "%poison", "%xy", 0, false) +
          move("%y", "%poison", "%xy", kN / 2, false) + fence("%x1", "%x") +
          fence("%y1", "%y") + multiply("%x2", "%x1", "%no") +
          multiply("%y2", "%y1", "%again") + commit +
          move("%half", "%none", "%x2", 0, true) +
          move("%joined", "%half", "%y2", kN / 2, true));
  std::string body =
      setUp() + loop + move("%z", "%poison", "%joined", kN / 2, false);
  expectOutput(body + wait("%w", "%z", 0) + store("%w"), getExpected(2));
  expectError(body + store("%z"), "before a wait covers");
}

TEST_F(WgmmaTest, AccumulatesOntoOrdinaryValues) {
  auto addTo = [&](const char *start) {
    return setUp() + "%zero = llvm.mlir.zero : " + accTy + "\n" +
           fence("%f", start) + multiply("%d", "%f", "%yes") + commit +
           wait("%w", "%d", 0) + store("%w");
  };
  expectOutput(addTo("%zero"), getExpected());
  ASSERT_EQ(run(addTo("%poison")), "");
  float first = 0;
  std::memcpy(&first, output.data(), sizeof(first));
  EXPECT_TRUE(std::isnan(first));
}

TEST_F(WgmmaTest, ReportsDroppedWaitsAndFences) {
  std::string extract = "%e = llvm.extractvalue %w[3] : " + accTy +
                        "\nllvm.store %e, %out : f32, !llvm.ptr<1>";
  expectError(setUp() + issue() + wait("%w", "%d", 1) + extract,
              "read of an accumulator before a wait covers");
  expectError(setUp() + fence("%f", "%poison") + multiply("%d", "%f", "%no") +
                  wait("%w", "%d", 0) + extract,
              "before a wait covers");
  expectError(setUp() + issue() + "llvm.store %tid, %s0 : i32, !llvm.ptr<3>",
              "may still be read by tc_tile.wgmma");
  expectError(setUp() + issue(), "exit with work in flight");
  expectError(setUp() + multiply("%d", "%poison", "%no"), "no wgmma.fence");
  expectError(setUp(/*isFenced=*/false) + issue(), "no fence.proxy.async");
  expectError(setUp() + issue() + multiply("%e", "%f", "%yes"), "overwritten");
}

TEST_F(WgmmaTest, NeedsTheWholeWarpgroupAndHopper) {
  expectError(setUp() + "%warp = llvm.lshr %tid, %c5 : i32" +
                  when("%warp", "%c1", commit) + commit,
              "the warpgroup has diverged");
  options.capability = 100;
  EXPECT_THAT(run(setUp() + issue()), testing::HasSubstr("needs sm_90"));
}
