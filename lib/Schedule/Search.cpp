//===- Search.cpp - Finding the best legal schedule -----------------------===//

#include "Schedule/KernelFamily.h"
#include "Schedule/Tuning.h"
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

/// Keeps the `count` best of `indices` at each of `probes` sizes, and on
/// average over them.
static SmallVector<unsigned, 0> keepBest(const KernelFamily &family,
                                         ArrayRef<Schedule> schedules,
                                         ArrayRef<unsigned> indices,
                                         int64_t probes, size_t count,
                                         const Policy &policy) {
  if (indices.size() <= count)
    return SmallVector<unsigned, 0>(indices);
  std::vector<SmallVector<float>> losses = compareSchedules(
      family,
      llvm::map_to_vector(indices,
                          [&](unsigned index) { return schedules[index]; }),
      family.sample(probes), policy);
  for (SmallVector<float> &row : losses)
    row.push_back(llvm::sum_of(row));
  auto order = llvm::to_vector(llvm::seq<unsigned>(indices.size()));
  BitVector kept(schedules.size());
  for (int64_t column : llvm::seq(probes + 1)) {
    std::nth_element(order.begin(), order.begin() + count, order.end(),
                     [&](unsigned x, unsigned y) {
                       return std::pair(losses[x][column], x) <
                              std::pair(losses[y][column], y);
                     });
    for (unsigned index : ArrayRef(order).take_front(count))
      kept.set(indices[index]);
  }
  return llvm::to_vector<0>(kept.set_bits());
}

static constexpr size_t kProbes = 7, kPerProbe = 24;

static SmallVector<unsigned, 0> findBestOnAverage(const KernelFamily &family,
                                                  ArrayRef<Schedule> schedules,
                                                  const Policy &policy) {
  // A schedule that is best on average is not far behind at a middling size.
  constexpr size_t kShare = 8;
  SmallVector<unsigned, 0> indices = keepBest(
      family, schedules, llvm::to_vector(llvm::seq<unsigned>(schedules.size())),
      /*probes=*/1, std::max(schedules.size() / kShare, kPerProbe * kProbes),
      policy);
  return keepBest(family, schedules, indices, kProbes, kPerProbe, policy);
}

/// A way of cutting the work may win only for the few sizes that it fills waves
/// for. Schedules that cut it alike rise and fall together, so a few sizes find
/// the best of them, and only those compete at many sizes.
static SmallVector<unsigned, 0>
findBestForSomeSize(const KernelFamily &family, ArrayRef<Schedule> schedules,
                    const Policy &policy) {
  constexpr size_t kFewProbes = 2, kManyProbes = 15, kFinalists = 8;
  std::map<std::array<int64_t, 7>, SmallVector<unsigned, 0>> cuts;
  for (auto [index, s] : llvm::enumerate(schedules))
    cuts[{s.tile.row, s.tile.column, s.cluster.row, s.cluster.column, s.swap,
          s.splitK, s.streamK}]
        .push_back(index);
  SmallVector<unsigned, 0> kept;
  for (ArrayRef<unsigned> indices : llvm::make_second_range(cuts))
    kept.append(
        keepBest(family, schedules, indices, kFewProbes, /*count=*/1, policy));
  llvm::sort(kept);
  return keepBest(family, schedules, kept, kManyProbes, kFinalists, policy);
}

size_t tensorcore::putContendersFirst(const KernelFamily &family,
                                      MutableArrayRef<Schedule> schedules,
                                      Contest contest, const Policy &policy) {
  if (family.sizes.isStatic() || schedules.size() <= kPerProbe * (kProbes + 1))
    return schedules.size();
  auto [found, isNew] = policy.contenders.try_emplace(
      llvm::formatv("{0}; {1}; {2}", describeProblem(family, policy),
                    schedules.size(), int(contest))
          .str());
  if (isNew)
    found->second = contest == Contest::BestOnAverage
                        ? findBestOnAverage(family, schedules, policy)
                        : findBestForSomeSize(family, schedules, policy);
  for (auto [place, index] : llvm::enumerate(found->second))
    std::swap(schedules[place], schedules[index]);
  return found->second.size();
}

FailureOr<SmallVector<Schedule>>
tensorcore::rankSchedules(const KernelFamily &family, const Policy &policy) {
  FailureOr<SmallVector<Schedule>> legal = findSchedules(family, policy);
  if (failed(legal))
    return failure();
  auto contenders = MutableArrayRef(*legal).take_front(
      putContendersFirst(family, *legal, Contest::BestOnAverage, policy));
  // Equal times keep the order of the enumeration.
  std::multimap<float, Schedule> timed;
  for (auto [schedule, losses] :
       llvm::zip_equal(contenders, compareSchedules(family, contenders,
                                                    family.sample(), policy)))
    timed.emplace(llvm::sum_of(losses), schedule);
  llvm::copy(llvm::make_second_range(timed), contenders.begin());
  return legal;
}
