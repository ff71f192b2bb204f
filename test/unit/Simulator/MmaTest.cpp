//===- MmaTest.cpp - ldmatrix, stmatrix and mma.sync ----------------------===//

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numeric>

using namespace mlir::tensorcore::sim;
using llvm::formatv;

using MmaTest = KernelTest;

static std::string getMatrixAttributes(bool isTransposed) {
  return formatv("layout = #nvvm.mma_layout<{0}>, shape = "
                 "#nvvm.ld_st_matrix_shape<m = 8, n = 8>, eltType = "
                 "#nvvm.ld_st_matrix_elt_type<b16>",
                 isTransposed ? "col" : "row");
}

static std::string loadMatrices(int count, bool isTransposed) {
  return formatv("%x = nvvm.ldmatrix %row {{num = {0} : i32, {1}} : "
                 "(!llvm.ptr<3>) -> {2}\n",
                 count, getMatrixAttributes(isTransposed),
                 count == 1 ? "i32" : structOf(count, "i32"));
}

/// The index of a lane's 16-bit element `half` in row-major 8x8 matrices.
static int locateElement(int lane, int half, bool isTransposed) {
  int major = lane / 4, minor = lane % 4 * 2 + half % 2;
  return half / 2 * 64 + (isTransposed ? minor * 8 + major : major * 8 + minor);
}

TEST_F(MmaTest, LoadsMatrices) {
  std::vector<uint16_t> elements(256);
  std::iota(elements.begin(), elements.end(), 0);
  setInput(elements);
  for (int count : {1, 2, 4}) {
    for (bool isTransposed : {false, true}) {
      std::vector<uint16_t> expected;
      for (int lane = 0; lane < 32; ++lane)
        for (int half = 0; half < 2 * count; ++half)
          expected.push_back(locateElement(lane, half, isTransposed));
      expectOutput(at("%p", "%in", "%tid", 16) + at("%row", "%s0", "%tid", 16) +
                       at("%q", "%out", "%tid", 4 * count) + R"(
        %v = llvm.load %p : !llvm.ptr<1> -> vector<4xi32>
        llvm.store %v, %row : vector<4xi32>, !llvm.ptr<3>
      )" + loadMatrices(count, isTransposed) +
                       "llvm.store %x, %q : " +
                       (count == 1 ? "i32" : structOf(count, "i32")) +
                       ", !llvm.ptr<1>",
                   expected);
    }
  }
}

TEST_F(MmaTest, StoresMatrices) {
  for (bool isTransposed : {false, true}) {
    std::vector<uint16_t> registers, expected(128);
    for (int lane = 0; lane < 32; ++lane)
      for (int half = 0; half < 4; ++half)
        registers.push_back(locateElement(lane, half, isTransposed));
    setInput(registers);
    std::iota(expected.begin(), expected.end(), 0);
    expectOutput(at("%p", "%in", "%tid", 8) + at("%row", "%s0", "%tid", 16) +
                     at("%r", "%s0", "%tid", 8) + at("%q", "%out", "%tid", 8) +
                     R"(
      %v = llvm.load %p : !llvm.ptr<1> -> !llvm.struct<(i32, i32)>
      %a = llvm.extractvalue %v[0] : !llvm.struct<(i32, i32)>
      %b = llvm.extractvalue %v[1] : !llvm.struct<(i32, i32)>
      nvvm.stmatrix %row, %a, %b {)" +
                     getMatrixAttributes(isTransposed) +
                     R"(} : !llvm.ptr<3>, i32, i32
      %x = llvm.load %r : !llvm.ptr<3> -> i64
      llvm.store %x, %q : i64, !llvm.ptr<1>)",
                 expected);
  }
}

TEST_F(MmaTest, ReportsBrokenMatrixLoads) {
  std::string load = loadMatrices(4, false);
  expectError(at("%row", "%s8", "%tid", 16) + load, "misaligned");
  expectError(at("%row", "%s0", "%tid", 16) + load, "unwritten");
  expectError(at("%row", "%s0", "%tid", 16) + when("%tid", "%c0", load),
              "lanes 0xfffffffe of the warp do not reach it");
}

/// Each lane loads 64 bytes: its registers of A, then of B, then of C.
static std::string buildMma(const std::string &type, int k) {
  std::string word = type == "f16" ? "vector<2xf16>" : "i32";
  std::string body =
      at("%q", "%out", "%tid", 16) + "%first = llvm.mul %tid, %c16 : i32\n";
  std::vector<std::string> lists[3];
  int counts[] = {k / 4, k / 8, 4}, index = 0;
  for (int list = 0; list < 3; ++list) {
    for (int r = 0; r < counts[list]; ++r, ++index) {
      std::string id = std::to_string(index);
      body += formatv("%i{0} = llvm.add %first, %c{0} : i32\n{1}"
                      "%r{0} = llvm.load %p{0} : !llvm.ptr<1> -> {2}\n",
                      id, at("%p" + id, "%in", "%i" + id, 4),
                      list == 2 ? "f32" : word);
      lists[list].push_back("%r" + id);
    }
  }
  return body + formatv(R"(
    %d = nvvm.mma.sync A[{0:$[, ]}] B[{1:$[, ]}] C[{2:$[, ]}] {{
      layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
      multiplicandAPtxType = #nvvm.mma_type<{3}>,
      multiplicandBPtxType = #nvvm.mma_type<{3}>,
      shape = #nvvm.shape<m = 16, n = 8, k = {4}>} : ({5}, {5}, f32) -> {6}
    llvm.store %d, %q : {6}, !llvm.ptr<1>)",
                        llvm::iterator_range(lists[0]),
                        llvm::iterator_range(lists[1]),
                        llvm::iterator_range(lists[2]), type, k, word,
                        structOf(4, "f32"))
                    .str();
}

TEST_F(MmaTest, MultipliesFragments) {
  auto a = [](int m, int k) { return float((m * 7 + k * k) % 11 - 5); };
  auto b = [](int k, int n) { return float((k * 5 + n * n * 3) % 13 - 6); };
  for (auto [type, depth] : {std::pair("f16", 8), std::pair("f16", 16),
                             std::pair("bf16", 8), std::pair("bf16", 16)}) {
    std::vector<uint16_t> registers;
    std::vector<float> expected;
    for (int lane = 0; lane < 32; ++lane) {
      int group = lane / 4, pair = lane % 4 * 2;
      for (int i = 0; i < depth / 2; ++i)
        registers.push_back(encodeFloat(
            a(group + (i & 2 ? 8 : 0), pair + i % 2 + (i < 4 ? 0 : 8)), type));
      for (int i = 0; i < depth / 4; ++i)
        registers.push_back(
            encodeFloat(b(pair + i % 2 + (i < 2 ? 0 : 8), group), type));
      for (int i = 0; i < 4; ++i) {
        auto sum = static_cast<float>(lane * 4 + i);
        registers.insert(registers.end(), {0, encodeFloat(sum, "bf16")});
        for (int k = 0; k < depth; ++k)
          sum += a(group + (i < 2 ? 0 : 8), k) * b(k, pair + i % 2);
        expected.push_back(sum);
      }
      registers.resize(size_t{32} * (lane + 1));
    }
    setInput(registers);
    expectOutput(buildMma(type, depth), expected);
  }
}

TEST_F(MmaTest, KeepsSubnormalsAndInfinities) {
  // A's only element is (0, 0), and B's are (0, 0) and (0, 1).
  std::vector<uint16_t> registers(1024);
  registers[0] = 0x8001;
  registers[4] = encodeFloat(2, "f16");
  registers[4 * 32 + 4] = 0x7c00;
  setInput(registers);
  expectOutput<float>(buildMma("f16", 8), {-0x1p-23F, -INFINITY});
}

TEST_F(MmaTest, RefusesShapesThatTheChipLacks) {
  options.capability = 75;
  EXPECT_EQ(run(buildMma("f16", 8)), "");
  EXPECT_THAT(run(buildMma("f16", 16)), testing::HasSubstr("needs sm_80"));
}
