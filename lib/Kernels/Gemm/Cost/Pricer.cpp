//===- Pricer.cpp - The times that decisions to fuse compare --------------===//

#include "Kernels/Gemm/Cost/Pricer.h"
#include "Schedule/Tuning.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

static constexpr int64_t kCalls = 3;

Times Pricer::predict(const ContractionFamily &family) {
  auto [found, isNew] = known.try_emplace(
      llvm::formatv("{0}; {1}", describeProblem(family, policy),
                    family.sizes.max.n)
          .str(),
      HUGE_VAL, kCalls);
  Times &best = found->second;
  if (!isNew)
    return best;
  Candidates candidates;
  family.enumerate(policy, candidates);
  CostModel model = family.getCostModel(policy);
  SmallVector<Sizes> calls = family.sample(kCalls);
  for (const Schedule &schedule : candidates.legal) {
    // Static sizes have only one call.
    SmallVector<Prediction> times = model(schedule, calls);
    for (size_t call : llvm::seq(best.size()))
      best[call] = std::min(best[call], times[call % times.size()].seconds);
  }
  return best;
}

std::unique_ptr<ContractionFamily> gemm::describeQuietly(ScheduledOp op) {
  ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
  return describeContraction(op);
}
