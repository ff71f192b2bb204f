//===- Search.cpp - Finding the best legal schedule -----------------------===//

#include "Schedule/KernelFamily.h"
#include <cmath>
#include <map>

using namespace mlir;
using namespace mlir::tensorcore;

FailureOr<Policy> Policy::read(ModuleOp module, int64_t workspaceLimit,
                               bool batchInvariant, StringRef calibration) {
  auto constants = Calibration::read(module.getContext(), calibration);
  if (!constants)
    return emitError(module.getLoc(), "cannot read the calibration ")
           << llvm::toString(constants.takeError());
  return Policy{workspaceLimit, batchInvariant, *constants};
}

FailureOr<SmallVector<Schedule>>
tensorcore::findSchedules(const KernelFamily &family, const Policy &policy) {
  Candidates found;
  family.enumerate(policy, found);
  if (found.legal.empty())
    return found.closest.report(family.op);
  return std::move(found.legal);
}

std::vector<SmallVector<float>>
tensorcore::compareSchedules(const KernelFamily &family,
                             ArrayRef<Schedule> schedules,
                             ArrayRef<Sizes> samples, const Policy &policy) {
  CostModel predict = family.getCostModel(policy);
  std::vector<SmallVector<float>> times(schedules.size());
  SmallVector<float> best(samples.size(), HUGE_VALF);
  for (auto [schedule, row] : llvm::zip_equal(schedules, times))
    for (auto [time, min] : llvm::zip_equal(predict(schedule, samples), best))
      min = std::min(min, row.emplace_back(time.seconds));
  for (SmallVector<float> &row : times)
    for (auto [time, min] : llvm::zip_equal(row, best))
      time /= min;
  return times;
}

FailureOr<SmallVector<Schedule>>
tensorcore::rankSchedules(const KernelFamily &family, const Policy &policy) {
  FailureOr<SmallVector<Schedule>> legal = findSchedules(family, policy);
  if (failed(legal))
    return failure();
  // Equal times keep the order of the enumeration.
  std::multimap<float, Schedule> timed;
  for (auto [schedule, losses] : llvm::zip_equal(
           *legal, compareSchedules(family, *legal, family.sample(), policy)))
    timed.emplace(llvm::sum_of(losses), schedule);
  return llvm::to_vector(llvm::make_second_range(timed));
}
