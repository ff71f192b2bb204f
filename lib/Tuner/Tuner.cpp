//===- Tuner.cpp - Choosing schedules by measuring them -------------------===//

#include "Tuner/Tuner.h"

#include "Engine/Assembler.h"
#include "Runtime/Activity.h"
#include "Schedule/Tuning.h"
#include "Schedule/TuningDatabase.h"
#include "Tuner/Trials.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Threading.h"

#include <list>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tuner;
using Clock = std::chrono::steady_clock;

/// A relative gain up to these thresholds may be noise.
static constexpr double kMinTimeGain = 0.01, kMinEnergyGain = 0.02;
/// The relative error that a single timing may have.
static constexpr double kTimingNoise = 0.1;
static constexpr int kFinalRounds = 6;

Testbed Testbed::get(runtime::CudaDevice &device, int ordinal) {
  using Module = std::unique_ptr<runtime::Module>;
  return {device, ordinal,
          [&device](const Program &program) -> llvm::Expected<Module> {
            llvm::Expected<LoadedKernels> kernels =
                loadKernels(program, device);
            if (!kernels)
              return kernels.takeError();
            return std::move(kernels->module);
          }};
}

namespace {
struct Task {
  ScheduledOp op;
  TuningKey key;
  /// The candidates, in the cost model's order with the best first.
  SmallVector<ScheduleAttr> schedules;
};

class Tuner {
public:
  Tuner(const PipelineOptions &options, Policy policy, const Testbed &testbed,
        const TuningProgress &progress)
      : options(options), policy(std::move(policy)), testbed(testbed),
        progress(progress), database(options.tuningDatabase),
        objective(options.objective) {}

  bool run(ModuleOp module) {
    double joules = 0;
    if (objective == Objective::Energy)
      if (runtime::Status status = testbed.device.readEnergy(joules);
          status.failed()) {
        emitWarning(module.getLoc(), "tuning for time, as energy cannot be "
                                     "measured: ")
            << status.getMessage();
        objective = Objective::Time;
      }
    (void)forEachScheduledOp(module, [&](KernelFamily &family) {
      plan(family);
      return success();
    });
    for (const Task &task : tasks)
      if (mayGoOn())
        tune(task);
    pinUnstored(module);
    if (stopped && !canceled)
      emitWarning(module.getLoc(), "tuning ran out of tune-seconds after ")
          << done << " of " << total << " candidates; tune again to go on";
    return complete && !stopped;
  }

private:
  bool fits(ScheduledOp op, const TuningResult &result) {
    ScheduleAttr own = op.getScheduleAttr();
    LogicalResult applied = applySchedule(op, result.schedule, policy);
    op.setScheduleAttr(own);
    return succeeded(applied);
  }

  void plan(const KernelFamily &family) {
    ScheduledOp op = family.op;
    TuningKey key{options.gpu, describeProblem(family, policy), objective};
    if (!planned.insert(key.problem).second)
      return;
    // Any failure here is reported later, when the op is scheduled.
    ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
    auto stored = llvm::expectedToOptional(database.findRival(key));
    if (!stored)
      return;
    if (*stored && !fits(op, **stored))
      stored->reset();
    const llvm::StringMap<int64_t> &limits = options.tuner.candidates;
    StringRef kind = op->getName().stripDialect();
    SmallVector<ScheduleAttr> best =
        listSchedules(op, policy, limits.at(limits.contains(kind) ? kind : ""));
    auto count = int64_t(best.size());
    if (count < 2 || (*stored && (*stored)->candidates >= count))
      return;
    tasks.push_back({op, key, std::move(best)});
    total += count;
  }

  bool mayGoOn() {
    canceled = canceled || (progress && !progress(done, total));
    std::chrono::duration<double> spent = Clock::now() - start;
    stopped |= canceled || spent.count() >= options.tuner.seconds;
    return !stopped;
  }

  void skip(const Task &task, const Candidate &candidate, llvm::Error error) {
    std::string reason = llvm::toString(std::move(error));
    // Ctrl-C also kills ptxas, which is not the candidate's fault.
    if (!canceled)
      emitWarning(task.op->getLoc(), "skipping the candidate ")
          << debugString(candidate.schedule) << ": " << reason;
  }

  double getTolerance() const {
    return objective == Objective::Energy ? options.tuner.energyTolerance / 100
                                          : 0;
  }

  /// Times each candidate once. Leaves in `finalists` the first candidate that
  /// works and those near the fastest. Returns how many were tried.
  llvm::Expected<int64_t> screen(const Task &task, Trials &trials,
                                 std::list<Candidate> &finalists) {
    size_t width =
        std::max(8U, llvm::hardware_concurrency().compute_thread_count());
    int64_t tried = 0;
    for (ArrayRef<ScheduleAttr> rest = task.schedules;
         !rest.empty() && !stopped;) {
      std::vector<Candidate> batch;
      while (!rest.empty() && batch.size() < width)
        batch.push_back({rest.consume_front()});
      trials.build(batch);
      for (Candidate &candidate : batch) {
        if (!mayGoOn())
          break;
        if (llvm::Error error = trials.prepare(candidate))
          return error;
        if (llvm::Error error = trials.checkAndTime(candidate))
          skip(task, candidate, std::move(error));
        else
          finalists.push_back(std::move(candidate));
        ++tried, ++done;
      }
      if (finalists.empty())
        continue;
      double limit = findFastest(finalists).getSeconds() *
                     (1 + getTolerance() + kTimingNoise);
      finalists.remove_if([&](const Candidate &candidate) {
        return &candidate != &finalists.front() &&
               candidate.getSeconds() > limit;
      });
    }
    return tried;
  }

  static Candidate &findFastest(std::list<Candidate> &finalists) {
    return *llvm::min_element(finalists,
                              [](const Candidate &x, const Candidate &y) {
                                return x.getSeconds() < y.getSeconds();
                              });
  }

  /// Times the candidates in interleaved rounds, because the GPU's clock
  /// drifts.
  llvm::Error timeRounds(Trials &trials, ArrayRef<Candidate *> candidates) {
    for (int round = 0; round < kFinalRounds && mayGoOn(); ++round)
      for (Candidate *candidate : candidates)
        if (llvm::Error error = trials.time(*candidate))
          return error;
    return llvm::Error::success();
  }

  /// Chooses the best candidate for the time objective, stores it and returns
  /// it.
  llvm::Expected<Candidate &> chooseForTime(const Task &task, Trials &trials,
                                            std::list<Candidate> &finalists,
                                            int64_t tried) {
    if (llvm::Error error = timeRounds(
            trials, llvm::to_vector(llvm::make_pointer_range(finalists))))
      return error;
    Candidate *first = &finalists.front(), *best = &findFastest(finalists);
    auto wins = [&] {
      return best->getSeconds() <= first->getSeconds() * (1 - kMinTimeGain);
    };
    // The fastest of many is partly the luckiest, so it must win again on new
    // timings.
    if (wins() && mayGoOn()) {
      for (Candidate *candidate : {first, best}) {
        candidate->rounds.assign(candidate->rounds.size(), {});
        if (llvm::Error error = trials.time(*candidate))
          return error;
      }
      if (llvm::Error error = timeRounds(trials, {first, best}))
        return error;
    }
    if (!wins())
      best = first;
    // An interrupted search records fewer candidates, so that a later run does
    // not take it for a complete one.
    if (stopped)
      tried = std::min(tried, int64_t(task.schedules.size()) - 1);
    if (llvm::Error error = store(task, *best, tried, /*joules=*/0))
      return error;
    return *best;
  }

  llvm::Error chooseForEnergy(const Task &task, Trials &trials,
                              std::list<Candidate> &finalists,
                              Candidate &quickest, int64_t tried) {
    double limit = findFastest(finalists).getSeconds() * (1 + getTolerance());
    SmallVector<Candidate *> close{&quickest};
    for (Candidate &candidate : finalists)
      if (&candidate != &quickest && candidate.getSeconds() <= limit)
        close.push_back(&candidate);
    SmallVector<double> joules;
    for (Candidate *candidate : close) {
      if (!mayGoOn())
        break;
      if (llvm::Error error =
              trials
                  .measureJoules(*candidate, options.tuner.energyWindowMs / 1e3)
                  .moveInto(joules.emplace_back()))
        return error;
      runtime::log(runtime::LogLevel::Info,
                   llvm::formatv("{0:f3} mJ: {1}", joules.back() * 1e3,
                                 debugString(candidate->schedule)));
    }
    if (joules.empty())
      return llvm::Error::success();
    size_t best = llvm::min_element(joules) - joules.begin();
    if (joules[best] >= joules[0] * (1 - kMinEnergyGain))
      best = 0;
    return store(task, *close[best],
                 joules.size() < close.size() ? int64_t(joules.size()) : tried,
                 joules[best]);
  }

  llvm::Error store(const Task &task, const Candidate &candidate, int64_t tried,
                    double joules) {
    TuningKey key = task.key;
    key.objective = joules > 0 ? Objective::Energy : Objective::Time;
    // A result from a later release is an error, but a full disk is only a
    // warning.
    if (llvm::Error error = database.findRival(key).takeError())
      return error;
    TuningResult result{key,
                        getTarget(task.op).chip->name.str(),
                        getTarget(task.op).card,
                        debugString(candidate.schedule),
                        candidate.getSeconds(),
                        joules,
                        tried};
    auto counts = [&](const TuningResult &old) { return fits(task.op, old); };
    if (llvm::Error error = database.offer(result, counts).takeError()) {
      std::string reason = llvm::toString(std::move(error));
      if (unstored.empty())
        emitWarning(task.op->getLoc(), "cannot store tuning results: ")
            << reason;
      unstored[key.problem] = candidate.schedule;
      complete = false;
    }
    return llvm::Error::success();
  }

  /// Pins the schedules that the database could not store, so that this
  /// compilation still uses them.
  void pinUnstored(ModuleOp module) {
    if (unstored.empty())
      return;
    (void)forEachScheduledOp(module, [&](KernelFamily &family) {
      if (ScheduleAttr schedule =
              unstored.lookup(describeProblem(family, policy)))
        family.op.setScheduleAttr(schedule);
      return success();
    });
  }

  llvm::Error search(const Task &task) {
    // Two searches at once would distort each other's timings.
    static std::mutex mutex;
    std::lock_guard lock(mutex);
    Trials trials(task.op, testbed);
    std::list<Candidate> finalists;
    int64_t tried = 0;
    if (llvm::Error error = screen(task, trials, finalists).moveInto(tried))
      return error;
    if (finalists.empty())
      return stopped ? llvm::Error::success()
                     : llvm::createStringError("no candidate works");
    llvm::Expected<Candidate &> best =
        chooseForTime(task, trials, finalists, tried);
    if (!best)
      return best.takeError();
    for (const Candidate &candidate : finalists)
      runtime::log(runtime::LogLevel::Info,
                   llvm::formatv("{0:f2} us: {1}", candidate.getSeconds() * 1e6,
                                 debugString(candidate.schedule)));
    return objective == Objective::Energy
               ? chooseForEnergy(task, trials, finalists, *best, tried)
               : llvm::Error::success();
  }

  void tune(const Task &task) {
    runtime::log(runtime::LogLevel::Info, "tuning " + task.key.problem);
    if (llvm::Error error = search(task)) {
      emitWarning(task.op->getLoc(), "cannot finish tuning the op: ")
          << llvm::toString(std::move(error));
      complete = false;
    }
  }

  const PipelineOptions &options;
  Policy policy;
  const Testbed &testbed;
  const TuningProgress &progress;
  TuningDatabase database;
  Objective objective;
  Clock::time_point start = Clock::now();
  llvm::StringSet<> planned;
  llvm::StringMap<ScheduleAttr> unstored;
  std::vector<Task> tasks;
  size_t done = 0, total = 0;
  bool canceled = false, stopped = false, complete = true;
};
} // namespace

bool tensorcore::tune(ModuleOp module, const PipelineOptions &options,
                      const Testbed &testbed, const TuningProgress &progress) {
  if (options.tuningDatabase.empty()) {
    emitWarning(module.getLoc(), "not tuning, as there is no home folder and "
                                 "no tuning-db");
    return false;
  }
  // The variant stage has already read the calibration file.
  Calibration calibration =
      llvm::expectedToOptional(
          Calibration::read(module.getContext(), options.calibration))
          .value_or(Calibration());
  return Tuner(options, options.getPolicy(calibration), testbed, progress)
      .run(module);
}
