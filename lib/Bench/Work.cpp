//===- Work.cpp - Counts a call's operations ------------------------------===//

#include "Bench/Benchmark.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Siblings.h"

using namespace mlir;
using namespace mlir::tensorcore;

void OperationCount::count(func::FuncOp function, Observations &observations) {
  // Choosing the instruction reports a failure later.
  ScopedDiagnosticHandler silence(function.getContext(), [](Diagnostic &) {});
  function.walk([&](ScheduledOp op) {
    std::unique_ptr<KernelFamily> family = KernelFamily::get(op);
    double rate = succeeded(family->analyze())
                      ? family->getFlopsPerCycle()
                      : double(family->target.card.flopsPerCycle);
    ImplicitLocOpBuilder b(op.getLoc(), getLaunchRoot(op));
    observations.insert(
        b, op.getLoc(), Value(family->emitMultiplyAdds(b)),
        [this, rate](runtime::Device &, ArrayRef<TcArray> values) {
          double own =
              2 * double(*static_cast<const int64_t *>(values[0].data));
          flops += own;
          cycles += own / rate;
          return llvm::Error::success();
        });
  });
}
