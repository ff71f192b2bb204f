//===- AccessTest.cpp - Loads, stores, cp.async and scalars ---------------===//

#include "Harness.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::tensorcore::sim;

using AccessTest = KernelTest;

TEST_F(AccessTest, FaultNamesCauseThreadAndLocation) {
  kernel.threads = 1;
  EXPECT_EQ(run(at("%p", "%out", "%c16384", 4) +
                "llvm.store %tid, %p : i32, !llvm.ptr<1>"),
            "kernel 'k': out-of-bounds access of 4 bytes of global memory at "
            "offset 65536 of an allocation of 65536 bytes\n"
            "  in block 0, thread 0: llvm.store at k.mlir:3:1");
}

TEST_F(AccessTest, ChecksBoundsAndAlignment) {
  expectError(at("%p", "%in", "%c-1", 2) +
                  "%x = llvm.load %p : !llvm.ptr<1> -> i16",
              "global memory at offset -2");
  expectError(at("%p", "%in", "%c1", 8) +
                  "%x = llvm.load %p {alignment = 16} : !llvm.ptr<1> -> "
                  "vector<4xi32>",
              "misaligned access to global memory");
  expectError("llvm.store %tid, %s32768 : i32, !llvm.ptr<3>",
              "offset 32768 of 32768 bytes of shared memory");
  expectError("llvm.store %tid, %s-4 : i32, !llvm.ptr<3>", "at offset -4 of");
  expectError("llvm.store %tid, %s2 : i32, !llvm.ptr<3>",
              "misaligned access to shared memory at offset 2");
}

TEST_F(AccessTest, LooselyAlignedValueMayStraddleChunks) {
  setInput<int32_t>({1, 2, 3, 4});
  expectOutput<int32_t>(R"(
    %x = llvm.load %in : !llvm.ptr<1> -> vector<4xi32>
    llvm.store %x, %s12 {alignment = 4} : vector<4xi32>, !llvm.ptr<3>
    %y = llvm.load %s16 : !llvm.ptr<3> -> vector<2xi32>
    llvm.store %y, %out : vector<2xi32>, !llvm.ptr<1>)",
                        {2, 3, -1});
}

TEST_F(AccessTest, TracksWhichBytesAreWritten) {
  expectError(R"(
    llvm.store %tid, %s0 : i32, !llvm.ptr<3>
    %x = llvm.load %s0 : !llvm.ptr<3> -> i64)",
              "read of unwritten shared memory at offset 0");
}

TEST_F(AccessTest, DivisionFaultsInsteadOfTrapping) {
  expectError("%x = llvm.urem %c1, %tid : i32", "division by zero");
  expectError("%x = llvm.sdiv %c-2147483648, %c-1 : i32", "division overflows");
  expectOutput<int32_t>(R"(
    %x = llvm.sdiv %c9, %c-2 : i32
    llvm.store %x, %out : i32, !llvm.ptr<1>)",
                        {-4});
}

TEST_F(AccessTest, NarrowsToNearestEvenAndKeepsSubnormals) {
  setInput<uint32_t>({0x3f808000, 0x3f818000, 0x00018000, 0x7f800001});
  expectOutput<uint16_t>(R"(
    %x = llvm.load %in : !llvm.ptr<1> -> vector<4xf32>
    %y = llvm.fptrunc %x : vector<4xf32> to vector<4xbf16>
    llvm.store %y, %out : vector<4xbf16>, !llvm.ptr<1>)",
                         {0x3f80, 0x3f82, 0x0002, 0x7fff});
}

TEST_F(AccessTest, BranchesKeepEveryBitOfNarrowFloats) {
  for (std::string type : {"bf16", "f16"}) {
    // A subnormal, a negative zero, and a NaN that signals in each type.
    for (uint16_t bits : {0x0001, 0x8000, 0x7f81, 0x7c01}) {
      setInput<uint16_t>({bits});
      expectOutput<uint16_t>(llvm::formatv(R"(
        %x = llvm.load %in : !llvm.ptr<1> -> {0}
        %zero = llvm.mlir.zero : {0}
        %inside = llvm.icmp "sge" %tid, %c0 : i32
        llvm.cond_br %inside, ^join(%x : {0}), ^outside
      ^outside:
        llvm.br ^join(%zero : {0})
      ^join(%y: {0}):
        llvm.store %y, %out : {0}, !llvm.ptr<1>)",
                                           type)
                                 .str(),
                             {bits});
    }
  }
}

TEST_F(AccessTest, HalfPrecisionArithmeticRunsOnTheHost) {
  setInput<uint16_t>({encodeFloat(3, "f16")});
  expectOutput<uint16_t>(R"(
    %h = llvm.load %in : !llvm.ptr<1> -> f16
    %x = llvm.fpext %h : f16 to f32
    %y = llvm.intr.fma(%x, %x, %x) : (f32, f32, f32) -> f32
    %z = llvm.fptrunc %y : f32 to f16
    llvm.store %z, %out : f16, !llvm.ptr<1>)",
                         {encodeFloat(12, "f16")});
}

namespace {
class AsyncCopyTest : public KernelTest {
protected:
  AsyncCopyTest() {
    kernel.threads = 1;
    setInput<int32_t>({1, 2, 3, 4});
  }

  /// Two commit groups: a copy of 16 bytes, 8 of them zero-filled, and a copy
  /// of 4.
  const std::string copies = R"(
    nvvm.cp.async.shared.global %s0, %in, 16, cache = cg, %c8 : !llvm.ptr<3>, !llvm.ptr<1>, i32
    nvvm.cp.async.commit.group
    nvvm.cp.async.shared.global %s16, %in, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
    nvvm.cp.async.commit.group
  )";
  const std::string readFirst = R"(
    %x = llvm.load %s0 : !llvm.ptr<3> -> vector<4xi32>
    llvm.store %x, %out : vector<4xi32>, !llvm.ptr<1>
  )";
};
} // namespace

TEST_F(AsyncCopyTest, WaitCoversAllButTheNewestGroups) {
  expectOutput<int32_t>(copies + "nvvm.cp.async.wait.group 1" + readFirst +
                            "nvvm.cp.async.wait.group 0",
                        {1, 2, 0, 0});
  expectError(copies + "nvvm.cp.async.wait.group 2" + readFirst,
              "read of shared memory at offset 0 while a copy is in flight");
  expectError(copies + "llvm.store %tid, %s16 : i32, !llvm.ptr<3>",
              "write to shared memory at offset 16 while a copy is in flight");
  expectError(copies + "nvvm.cp.async.wait.group 1",
              "exit with work in flight");
}

TEST_F(AsyncCopyTest, EmptySourceIsNotRead) {
  auto copy = [&](const std::string &bytes) {
    return at("%p", "%in", "%c-1", 16) +
           "nvvm.cp.async.shared.global %s0, %p, 16, cache = cg, " + bytes +
           R"( : !llvm.ptr<3>, !llvm.ptr<1>, i32
           nvvm.cp.async.commit.group
           nvvm.cp.async.wait.group 0)" +
           readFirst;
  };
  expectOutput<int32_t>(copy("%c0"), {0, 0, 0, 0});
  expectError(copy("%c1"), "out-of-bounds");
  expectError(copy("%c17"), "larger than the copy");
}
