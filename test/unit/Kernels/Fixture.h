//===- Fixture.h - One op, ready for the search ---------------------------===//

#ifndef TENSORCORE_TEST_UNIT_KERNELS_FIXTURE_H
#define TENSORCORE_TEST_UNIT_KERNELS_FIXTURE_H

#include "Pipeline/Stages.h"
#include "Schedule/Tuning.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "gmock/gmock.h"

namespace mlir::tensorcore::fixture {

inline std::string getGemm(int m, int n, int k, StringRef fields = "") {
  return llvm::formatv(R"(
!a = memref<{0}x{2}xbf16>
!b = memref<{1}x{2}xbf16>
!c = memref<{0}x{1}xbf16>
func.func @f(%a: !a, %b: !b, %c: !c) {{
  tensorcore.gemm {{transpose_b, schedule = #tensorcore.schedule<{3}>}
    ins(%a, %b : !a, !b) outs(%c : !c)
  return
})",
                       m, n, k, fields);
}

/// A convolution of 8 images with a 3x3 filter and `channels` on both sides.
inline std::string getConv(int channels) {
  return llvm::formatv(R"(
!x = memref<8x28x28x{0}xf16>
!w = memref<{0}x3x3x{0}xf16>
func.func @f(%x: !x, %w: !w, %y: !x) {{
  tensorcore.conv {{geometry = #tensorcore.geometry<padding = [1, 1]>}
    ins(%x, %w : !x, !w) outs(%y : !x)
  return
})",
                       channels);
}

/// An attention of one batch, with 16 heads of size 128.
inline std::string getAttention(int queries, int keys, StringRef clauses = "") {
  return llvm::formatv(R"(
!q = memref<1x16x{0}x128xf16>
!k = memref<1x16x{1}x128xf16>
func.func @f(%q: !q, %k: !k, %v: !k, %o: !q) {{
  tensorcore.attention {2} ins(%q, %k, %v : !q, !k, !k) outs(%o : !q)
  return
})",
                       queries, keys, clauses);
}

/// The op of a source, after the passes that come before the choice of tiles.
struct TestOp {
  explicit TestOp(StringRef source, StringRef chip = "sm_90a") {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    module = parseSourceString<ModuleOp>(source, &context);
    PipelineOptions options;
    llvm::cantFail(options.set("chip", chip));
    PassManager passes(&context);
    buildBufferizationStage(passes, options);
    buildVariantStage(passes, options);
    EXPECT_TRUE(succeeded(passes.run(*module)));
    module->walk([&](ScheduledOp found) { op = found; });
    family = KernelFamily::describe(op);
  }

  SmallVector<Schedule> rank(const Policy &policy = {}) const {
    return rankSchedules(*family, policy).value_or(SmallVector<Schedule>());
  }

  Prediction predict(const Schedule &schedule,
                     const Policy &policy = {}) const {
    return family->getCostModel(policy)(schedule, family->sizes.max)[0];
  }

  Prediction predictBest() const { return predict(rank().front()); }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  ScheduledOp op;
  std::unique_ptr<KernelFamily> family;
};

} // namespace mlir::tensorcore::fixture

#endif // TENSORCORE_TEST_UNIT_KERNELS_FIXTURE_H
