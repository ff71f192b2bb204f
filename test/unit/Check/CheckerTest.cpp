//===- CheckerTest.cpp - The checker, on doctored results -----------------===//

#include "Check/Checker.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Simulator/Simulator.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"
#include "gmock/gmock.h"

#include "Dialect/Host/IR/Host.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {
/// A 16 x 24 GEMM whose result has gaps between rows.
class CheckerTest : public testing::Test {
protected:
  static constexpr int64_t kM = 16, kN = 24, kTile = 8, kStride = 32;

  void build(int64_t depth, TcElementType result) {
    k = depth;
    context.loadDialect<func::FuncDialect, TensorCoreDialect, host::HostDialect,
                        tile::TileDialect>();
    std::string a = llvm::formatv("memref<16x{0}xf16>", k);
    std::string b = llvm::formatv("memref<24x{0}xf16>", k);
    std::string c = llvm::formatv("memref<16x24x{0}, strided<[32, 1]>>",
                                  runtime::getTypeName(result));
    module = parseSourceString<ModuleOp>(
        "func.func @f(%a: " + a + ", %b: " + b + ", %c: " + c + ") {\n" +
            "tensorcore.gemm {transpose_b} ins(%a, %b : " + a + ", " + b +
            ") outs(%c : " + c + ")\nreturn }",
        &context, "f.mlir");
    for (std::vector<HostArray> *arrays : {&before, &after}) {
      for (const ArrayLayout &argument :
           {ArrayLayout{kF16, {kM, k}, {k, 1}},
            ArrayLayout{kF16, {kN, k}, {k, 1}},
            ArrayLayout{result, {kM, kN}, {kStride, 1}}})
        arrays->push_back(llvm::cantFail(HostArray::create(argument)));
      (*arrays)[0].fillRandom(0, 0);
      (*arrays)[1].fillRandom(0, 1);
    }
  }

  void setInput(int argument, int64_t offset, double value) {
    before[argument].set(offset, value);
    after[argument].set(offset, value);
  }

  /// Accumulates as a tensor core does: 16 terms at a time, rounding toward
  /// zero. The last output tile leaves out the 64 terms from `dropped`.
  void multiply(std::optional<int64_t> dropped = std::nullopt) {
    for (int64_t m = 0; m < kM; ++m)
      for (int64_t n = 0; n < kN; ++n) {
        bool last = m >= kM - kTile && n >= kN - kTile;
        float accumulator = 0;
        for (int64_t kBlock = 0; kBlock < k; kBlock += 16) {
          if (last && kBlock / 64 * 64 == dropped)
            continue;
          double exact = accumulator;
          for (int64_t i = kBlock; i < kBlock + 16; ++i)
            exact += after[0].get(m * k + i) * after[1].get(n * k + i);
          accumulator = float(exact);
          if (std::abs(accumulator) > std::abs(exact))
            accumulator = std::nextafter(accumulator, 0.0F);
        }
        after[2].set(m * kStride + n, accumulator);
      }
  }

  CheckResult check(int64_t budget = Checker::kDefaultBudget) {
    auto original = module->lookupSymbol<func::FuncOp>("f");
    OwningOpRef<func::FuncOp> function = original.clone();
    Checker checker(/*seed=*/0, budget);
    Observations observations;
    checker.instrument(*function, observations);
    checker.bind(original);

    // The arrays are on the CPU, so the device is never asked for them.
    sim::Simulator device({90, 1, 1024, 0});
    runtime::Observer observe = observations.getObserver(device);
    std::vector<TcArray> arrays;
    for (const HostArray &array : after)
      arrays.push_back(array.describe());
    EXPECT_FALSE(observe(0, arrays).failed());
    EXPECT_FALSE(observe(1, {arrays[2]}).failed());
    return checker.finish(arrays, before, after);
  }

  static constexpr TcElementType kF16{TC_FLOAT, 16, 1}, kBF16{TC_BFLOAT, 16, 1},
      kF32{TC_FLOAT, 32, 1};

  MLIRContext context;
  OwningOpRef<ModuleOp> module;
  int64_t k = 0;
  std::vector<HostArray> before, after;
};
} // namespace

TEST_F(CheckerTest, SparsestSamplingSeesOneDroppedKTile) {
  build(65536, kBF16);
  multiply();
  CheckResult right = check(/*budget=*/0);
  EXPECT_TRUE(right.passed());
  EXPECT_TRUE(right.sampled());
  EXPECT_GE(right.checked, 16);

  multiply(/*dropped=*/4096);
  EXPECT_THAT(check(/*budget=*/0).failures,
              ElementsAre(HasSubstr("f.mlir:2:1: ")));
}

TEST_F(CheckerTest, AllowsTheDriftOfPositiveTerms) {
  build(65536, kF32);
  for (int argument : {0, 1})
    for (int64_t i = 0; i < before[argument].getLayout().getElementCount(); ++i)
      setInput(argument, i, std::abs(before[argument].get(i)));
  multiply();
  EXPECT_TRUE(check().passed());
}

TEST_F(CheckerTest, NamesAnElementThatIsOffByTwoUlps) {
  build(64, kBF16);
  multiply();
  EXPECT_EQ(check().checked, kM * kN);
  double right = after[2].get(3 * kStride + 5);
  after[2].set(3 * kStride + 5,
               right + 4 * after[2].getFormat()->getHalfUlp(right));
  EXPECT_THAT(check().failures,
              ElementsAre(HasSubstr("1 of 384 checked elements are wrong; the "
                                    "worst is [3, 5]: got ")));
}

TEST_F(CheckerTest, SamplingFindsAnyUnwrittenElement) {
  build(64, kF16);
  for (int64_t column = 0; column < kTile; ++column) {
    multiply();
    std::memset(&after[2].getBytes()[2 * (kStride + column)], 0xff, 2);
    EXPECT_THAT(check(/*budget=*/0).failures,
                ElementsAre(HasSubstr("[1, " + std::to_string(column) + "]")));
  }
}

TEST_F(CheckerTest, NonFiniteValuesMustMatchInKind) {
  build(64, kF16);
  setInput(0, 0, NAN);
  setInput(0, k, HUGE_VAL);
  // Element [2, 0] is finite in float64, and overflows f16.
  setInput(0, 2 * k + 1, 60000);
  setInput(1, 1, 60000);
  multiply();
  EXPECT_TRUE(check().passed());

  for (auto [row, wrong] : {std::pair{0, HUGE_VAL},
                            {1, -after[2].get(kStride)},
                            {1, NAN},
                            {2, -HUGE_VAL},
                            {2, 65504},
                            {3, HUGE_VAL}}) {
    multiply();
    after[2].set(row * kStride, wrong);
    EXPECT_FALSE(check().passed()) << row << " " << wrong;
  }
}

TEST_F(CheckerTest, SeesWritesToInputsAndGaps) {
  build(64, kF32);
  after[1].set(7, 100);
  multiply();
  after[2].set(kN, 0);
  EXPECT_THAT(check().failures,
              ElementsAre(HasSubstr("argument 1 changed 7 elements from"),
                          HasSubstr("argument 2 changed 24 elements from")));
}
