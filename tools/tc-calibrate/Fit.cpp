//===- Fit.cpp - Fitting the cost model to a sweep ------------------------===//

#include "Fit.h"
#include "llvm/Support/Parallel.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

static SmallVector<double> predictAll(const SweptOp &swept,
                                      const Calibration &calibration) {
  const KernelFamily &family = *swept.op.family;
  CostModel predict =
      family.getCostModel({INT64_MAX, /*batchInvariant=*/false, calibration});
  return llvm::map_to_vector(swept.timed, [&](const TimedSchedule &timed) {
    return predict(timed.schedule, family.sizes.max)[0].seconds;
  });
}

/// An error that all of an op's schedules share changes no choice, so it
/// counts little. In a chain it does, as fusing compares the times of several
/// ops. The errors of schedules that are slow and look slow also count little.
static double getLoss(const SweptOp &swept, const Calibration &calibration) {
  constexpr double kSharedErrorWeight = 0.1, kRegretWeight = 0.3;
  // Predictions this close count as a tie, which makes the regret smooth.
  constexpr double kTie = 0.015;
  SmallVector<double> predicted = predictAll(swept, calibration);
  double fastest = *llvm::min_element(predicted);
  double weights = 0, errors = 0, squares = 0, odds = 0, regret = 0;
  for (auto [timed, guess] : llvm::zip_equal(swept.timed, predicted)) {
    double loss = timed.seconds / swept.bestSeconds;
    double weight = std::pow(loss, -4), error = std::log(guess / timed.seconds);
    weights += weight;
    errors += weight * error;
    squares += weight * error * error;
    double chance = std::pow(fastest / guess, 1 / kTie);
    odds += chance;
    regret += chance * std::log(loss);
  }
  double shared = errors / weights;
  double forgiven = swept.op.links > 1 ? 0 : 1 - kSharedErrorWeight;
  return squares / weights - forgiven * shared * shared +
         kRegretWeight * regret / odds;
}

static void scale(Calibration::Constant &constant, double factor) {
  constant.value = std::clamp(constant.value * factor,
                              Calibration::Constant::kMin, constant.getMax());
}

Calibration tensorcore::fit(ArrayRef<SweptOp> ops, const Calibration &start) {
  // This penalty keeps a constant near its start where the sweep says little
  // about it.
  constexpr double kStiffness = 5e-4;
  auto getTotal = [&](const Calibration &calibration) {
    std::vector<double> losses(ops.size());
    llvm::parallelFor(0, ops.size(), [&](size_t index) {
      losses[index] = getLoss(ops[index], calibration);
    });
    double total = llvm::sum_of(losses);
    for (auto [now, first] :
         llvm::zip_equal(calibration.constants, start.constants))
      total += kStiffness * std::pow(std::log(now.value / first.value), 2);
    return total;
  };

  // The model has kinks, so the search moves one constant at a time, by steps
  // that grow while they help and reverse when they do not.
  constexpr int kRounds = 300, kRoundsPerLeap = 5;
  Calibration best = start, before = start;
  double minLoss = getTotal(best);
  auto accept = [&](const Calibration &trial) {
    double total = getTotal(trial);
    if (!(total < minLoss))
      return false;
    std::tie(best, minLoss) = std::tie(trial, total);
    return true;
  };
  SmallVector<double> steps(start.constants.size(), 0.2);
  for (int round = 0; round < kRounds; ++round) {
    for (auto [index, step] : llvm::enumerate(steps)) {
      Calibration trial = best;
      scale(trial.constants[index], std::exp(step));
      if (accept(trial))
        step *= 1.5;
      else
        step = std::abs(step) < 1e-3 ? 0.2 : step * -0.6;
    }
    if (round % kRoundsPerLeap != 0)
      continue;
    // Constants that trade against each other creep along a valley, so the
    // search repeats its recent move for as long as that helps.
    Calibration reached = best, trial = best;
    do {
      for (auto [next, now, then] : llvm::zip_equal(
               trial.constants, reached.constants, before.constants))
        scale(next, now.value / then.value);
    } while (accept(trial));
    before = best;
  }

  // Further digits are noise.
  for (Calibration::Constant &constant : best.constants)
    llvm::to_float(llvm::formatv("{0:E2}", constant.value).str(),
                   constant.value);
  return best;
}

void tensorcore::printJudgment(ArrayRef<SweptOp> ops,
                               const Calibration &calibration,
                               raw_ostream &os) {
  constexpr const char *kRow = "{0,-32} {1,9} {2,8:P1} {3,8:P1} {4,12:P1}\n";
  os << llvm::formatv("{0,-32} {1,9} {2,8} {3,8} {4,12}\n", "workload",
                      "schedules", "error", "regret", "as compiled");
  size_t schedules = 0;
  double errors = 0, regrets = 0, compiled = 0;
  for (const SweptOp &swept : ops) {
    SmallVector<double> predicted = predictAll(swept, calibration);
    double error = 0;
    for (auto [timed, guess] : llvm::zip_equal(swept.timed, predicted))
      error += std::abs(guess / timed.seconds - 1) / double(predicted.size());
    double regret =
        swept.timed[llvm::min_element(predicted) - predicted.begin()].seconds /
            swept.bestSeconds -
        1;
    double own = std::max(0.0, swept.chosenSeconds / swept.bestSeconds - 1);
    os << llvm::formatv(kRow, swept.id, predicted.size(), error, regret, own);
    schedules += predicted.size();
    errors += error;
    regrets += regret;
    compiled += own;
  }
  auto count = double(ops.size());
  os << llvm::formatv(kRow, "all", schedules, errors / count, regrets / count,
                      compiled / count);
}
