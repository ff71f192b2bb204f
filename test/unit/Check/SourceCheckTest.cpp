//===- SourceCheckTest.cpp - Faults planted in the graph's passes ---------===//

#include "Check/SourceCheck.h"
#include "Engine/DeviceArrays.h"
#include "Engine/Program.h"
#include "Pipeline/Stages.h"
#include "Simulator/Simulator.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "gmock/gmock.h"

using namespace mlir;
using namespace mlir::tensorcore;
using testing::ElementsAre;
using testing::HasSubstr;

/// Passes rows of `x` through three layers, and inserts the result in the
/// middle of `y`.
static constexpr StringLiteral kSource = R"(
!x = tensor<16x2x32xbf16>
!h = tensor<16x32xbf16>
!w = tensor<32x32xbf16>
!y = tensor<20x32xbf16>
func.func private @layer(%x: !h, %w: !w) -> !h {
  %zeros = arith.constant dense<0.0> : !h
  %s = linalg.matmul ins(%x, %w : !h, !w) outs(%zeros : !h) -> !h
  %r = arith.maximumf %s, %x : !h
  return %r : !h
}
func.func @f(%x: !x, %w: !w, %y: !y) -> !y {
  %0 = tensor.extract_slice %x[0, 1, 0] [16, 1, 32] [1, 1, 1] : !x to !h
  %1 = call @layer(%0, %w) : (!h, !w) -> !h
  %2 = call @layer(%1, %w) : (!h, !w) -> !h
  %3 = call @layer(%2, %w) : (!h, !w) -> !h
  %4 = tensor.insert_slice %3 into %y[2, 0] [16, 32] [1, 1] : !h into !y
  return %4 : !y
})";

namespace {
/// Changes the module as a fault at the end of one pass would.
struct Plant : PassInstrumentation {
  Plant(StringRef pass, function_ref<void(Operation *)> change)
      : pass(pass), change(change) {}

  void runAfterPass(Pass *ran, Operation *module) override {
    if (ran->getArgument() == pass)
      change(module);
  }

  StringRef pass;
  function_ref<void(Operation *)> change;
};
} // namespace

template <typename Op>
static Op findFirst(Operation *module) {
  Op first;
  module->walk([&](Op op) { first = first ? first : op; });
  return first;
}

static std::string compileGraph(StringRef pass,
                                function_ref<void(Operation *)> change) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  auto module = parseSourceString<ModuleOp>(kSource, &context);
  PassManager passes(&context);
  buildBufferizationStage(passes, {});
  passes.addInstrumentation(std::make_unique<Plant>(pass, change));
  EXPECT_TRUE(succeeded(passes.run(*module)));
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

static CheckResult check(StringRef pass,
                         function_ref<void(Operation *)> change) {
  CompileRequest request;
  request.options.cache = false;
  request.keepsKernels = true;
  auto program = llvm::cantFail(Program::compile(
      llvm::MemoryBuffer::getMemBufferCopy(compileGraph(pass, change)),
      request));
  sim::Simulator device({90, 132, program->getChip().sharedBytesPerBlock, 0});
  auto kernels = llvm::cantFail(device.load(program->getKernels()));

  constexpr TcElementType kBF16{TC_BFLOAT, 16, 1};
  ArrayLayout layouts[] = {{kBF16, {16, 2, 32}, {64, 32, 1}},
                           {kBF16, {32, 32}, {32, 1}},
                           {kBF16, {20, 32}, {32, 1}},
                           {kBF16, {20, 32}, {32, 1}}};
  std::vector<HostArray> before, after;
  for (auto [index, layout] : llvm::enumerate(layouts)) {
    before.push_back(llvm::cantFail(HostArray::create(layout)));
    after.push_back(llvm::cantFail(HostArray::create(layout)));
    before.back().fillRandom(/*seed=*/0, index);
  }
  auto arrays = llvm::cantFail(DeviceArrays::allocate(device, 0, layouts));
  llvm::cantFail(arrays.upload(before));
  llvm::cantFail(
      program->launch(device, *kernels, arrays.getArrays(), nullptr));
  llvm::cantFail(arrays.download(3, after.back()));
  return llvm::cantFail(checkAgainstSource(
      {{kSource, "f.mlir"}, "f", request.options, before, after}, /*seed=*/0));
}

static void expectFailure(StringRef pass,
                          function_ref<void(Operation *)> change) {
  EXPECT_THAT(check(pass, change).failures,
              ElementsAre(HasSubstr("against the source, result 0")));
}

TEST(SourceCheckTest, PassesWithNoFault) {
  CheckResult result = check("", {});
  EXPECT_THAT(result.failures, ElementsAre());
  EXPECT_EQ(result.checked, 20 * 32);
}

TEST(SourceCheckTest, NormalizingTakesTheOtherRows) {
  expectFailure("tensorcore-normalize", [](Operation *module) {
    findFirst<tensor::ExtractSliceOp>(module).setStaticOffsets({0, 0, 0});
  });
}

TEST(SourceCheckTest, RaisingMissesATranspose) {
  expectFailure("tensorcore-raise", [](Operation *module) {
    findFirst<GemmOp>(module).setTransposeB(true);
  });
}

TEST(SourceCheckTest, FusingLosesAnOp) {
  expectFailure("tensorcore-fuse", [](Operation *module) {
    auto op = findFirst<arith::MaximumFOp>(module);
    op.replaceAllUsesWith(op.getLhs());
  });
}

TEST(SourceCheckTest, BufferizingDropsACopy) {
  expectFailure("tensorcore-bufferize", [](Operation *module) {
    findFirst<memref::CopyOp>(module).erase();
  });
}
