//===- Pricer.cpp - The times that decisions to fuse compare --------------===//

#include "Kernels/Gemm/Cost/Pricer.h"
#include "Kernels/Gemm/Cost/Constants.h"
#include "Schedule/Tuning.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

static constexpr int64_t kCalls = 3;

Times Pricer::predict(const ContractionFamily &family) {
  auto [found, isNew] = known.try_emplace(
      llvm::formatv("{0}; {1}; {2}", describeProblem(family, policy),
                    family.sizes.max.n, family.own.isChained)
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

Times Pricer::predictPasses(const ContractionFamily &family, int64_t launches,
                            double bytes) const {
  Constants c{&policy.calibration};
  const Card &card = family.target.card;
  // Such a kernel starts as the one that adds split-K partials does.
  double launch = c.reduceLaunch / (double(card.clockMHz) * 1e6 * c.clockShare);
  double rate = double(card.memoryGBps) * 1e9 * c.memoryShare;
  SmallVector<Sizes> calls = family.sample(kCalls);
  Times times(kCalls);
  for (size_t index : llvm::seq(times.size())) {
    Sizes call = calls[index % calls.size()];
    times[index] =
        double(launches) * launch +
        double(call.batch) * double(call.m) * double(call.n) * bytes / rate;
  }
  return times;
}

bool Pricer::paysToFuse(const ContractionFamily &fused, const Times &apart) {
  Times error = 0.05 * apart + 0.25 * predictPasses(fused, 1, 0);
  return !isFaster(apart + error, predict(fused));
}

double Pricer::predictRows(const ContractionFamily &family) const {
  Constants c{&policy.calibration};
  return (family.own.isChained ? c.chainedRows : c.reduceLaunch) /
         (double(family.target.card.clockMHz) * 1e6 * c.clockShare);
}

std::unique_ptr<ContractionFamily> gemm::describeQuietly(ScheduledOp op) {
  ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
  return describeContraction(op);
}
