//===- Tuner.cpp - Choosing schedules by measuring them -------------------===//

#include "Tuner/Tuner.h"

#include "Engine/Assembler.h"
#include "Runtime/Activity.h"
#include "Schedule/Tuning.h"
#include "Schedule/TuningDatabase.h"
#include "Tuner/Trials.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Threading.h"

#include <list>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tuner;
using Clock = std::chrono::steady_clock;

/// A gain that is no larger than these may be noise.
static constexpr double kLeastTimeGain = 0.01, kLeastEnergyGain = 0.02;
/// By how much a single timing may be off.
static constexpr double kRoughness = 0.1;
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

static std::string print(ScheduleAttr schedule) {
  std::string text;
  llvm::raw_string_ostream(text) << schedule;
  return text;
}

namespace {
struct Task {
  ScheduledOp op;
  TuningKey key;
  /// The cost model's best first.
  SmallVector<ScheduleAttr> schedules;
};

class Tuner {
public:
  Tuner(const PipelineOptions &options, Policy policy, const Testbed &testbed,
        const TuningProgress &progress)
      : options(options), policy(policy), testbed(testbed), progress(progress),
        database(options.tuningDatabase), objective(options.objective) {}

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
    if (stopped && !cancelled)
      emitWarning(module.getLoc(), "tuning ran out of tune-seconds after ")
          << done << " of " << total << " candidates; tune again to go on";
    return whole && !stopped;
  }

private:
  bool fits(ScheduledOp op, const TuningResult &result) {
    ScheduleAttr own = op.getScheduleAttr();
    LogicalResult applied = applySchedule(op, result.schedule, policy);
    op.setScheduleAttr(own);
    return succeeded(applied);
  }

  /// The stored result, unless it no longer fits the op.
  llvm::Expected<std::optional<TuningResult>> findUsable(ScheduledOp op,
                                                         const TuningKey &key) {
    auto found = database.findRival(key);
    if (found && *found && !fits(op, **found))
      found->reset();
    return found;
  }

  void plan(const KernelFamily &family) {
    ScheduledOp op = family.op;
    TuningKey key{options.gpu, describeProblem(family, policy), objective};
    if (!planned.insert(key.problem).second)
      return;
    // What fails here is reported when the op is scheduled.
    ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
    auto stored = llvm::expectedToOptional(findUsable(op, key));
    if (!stored)
      return;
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
    cancelled = cancelled || (progress && !progress(done, total));
    std::chrono::duration<double> spent = Clock::now() - start;
    stopped |= cancelled || spent.count() >= options.tuner.seconds;
    return !stopped;
  }

  void skip(const Task &task, const Candidate &candidate, llvm::Error error) {
    std::string reason = llvm::toString(std::move(error));
    // Ctrl-C ends the assembler too.
    if (!cancelled)
      emitWarning(task.op->getLoc(), "skipping the candidate ")
          << print(candidate.schedule) << ": " << reason;
  }

  double getTolerance() const {
    return objective == Objective::Energy ? options.tuner.energyTolerance / 100
                                          : 0;
  }

  /// Leaves in `field` the first that works and those near the fastest. Returns
  /// how many were tried.
  llvm::Expected<int64_t> screen(const Task &task, Trials &trials,
                                 std::list<Candidate> &field) {
    size_t width =
        std::max(8U, llvm::hardware_concurrency().compute_thread_count());
    int64_t tried = 0;
    for (ArrayRef<ScheduleAttr> rest = task.schedules;
         !rest.empty() && !stopped;) {
      std::vector<Candidate> wave;
      while (!rest.empty() && wave.size() < width)
        wave.push_back({rest.consume_front()});
      trials.build(wave);
      for (Candidate &candidate : wave) {
        if (!mayGoOn())
          break;
        if (llvm::Error error = trials.prepare(candidate))
          return error;
        if (llvm::Error error = trials.enter(candidate))
          skip(task, candidate, std::move(error));
        else
          field.push_back(std::move(candidate));
        ++tried, ++done;
      }
      if (field.empty())
        continue;
      double most =
          findFastest(field).getSeconds() * (1 + getTolerance() + kRoughness);
      field.remove_if([&](const Candidate &candidate) {
        return &candidate != &field.front() && candidate.getSeconds() > most;
      });
    }
    return tried;
  }

  static Candidate &findFastest(std::list<Candidate> &field) {
    return *llvm::min_element(field,
                              [](const Candidate &x, const Candidate &y) {
                                return x.getSeconds() < y.getSeconds();
                              });
  }

  /// The clock drifts, so none is timed twice in a row.
  llvm::Error takeTurns(Trials &trials, ArrayRef<Candidate *> candidates) {
    for (int round = 0; round < kFinalRounds && mayGoOn(); ++round)
      for (Candidate *candidate : candidates)
        if (llvm::Error error = trials.time(*candidate))
          return error;
    return llvm::Error::success();
  }

  /// Stores the result for time, and gives its candidate.
  llvm::Expected<Candidate &> chooseForTime(const Task &task, Trials &trials,
                                            std::list<Candidate> &field,
                                            int64_t tried) {
    if (llvm::Error error =
            takeTurns(trials, llvm::to_vector(llvm::make_pointer_range(field))))
      return error;
    Candidate *first = &field.front(), *best = &findFastest(field);
    auto wins = [&] {
      return best->getSeconds() <= first->getSeconds() * (1 - kLeastTimeGain);
    };
    // The fastest of many is partly the luckiest, so it must win afresh.
    if (wins() && mayGoOn()) {
      for (Candidate *candidate : {first, best}) {
        candidate->rounds.assign(candidate->rounds.size(), {});
        if (llvm::Error error = trials.time(*candidate))
          return error;
      }
      if (llvm::Error error = takeTurns(trials, {first, best}))
        return error;
    }
    if (!wins())
      best = first;
    // Otherwise a later tuning would take this rough result for a whole one.
    if (stopped)
      tried = std::min(tried, int64_t(task.schedules.size()) - 1);
    if (llvm::Error error = store(task, *best, tried, /*joules=*/0))
      return error;
    return *best;
  }

  llvm::Error chooseForEnergy(const Task &task, Trials &trials,
                              std::list<Candidate> &field, Candidate &quickest,
                              int64_t tried) {
    double most = findFastest(field).getSeconds() * (1 + getTolerance());
    SmallVector<Candidate *> close{&quickest};
    for (Candidate &candidate : field)
      if (&candidate != &quickest && candidate.getSeconds() <= most)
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
                                 print(candidate->schedule)));
    }
    if (joules.empty())
      return llvm::Error::success();
    size_t best = llvm::min_element(joules) - joules.begin();
    if (joules[best] >= joules[0] * (1 - kLeastEnergyGain))
      best = 0;
    return store(task, *close[best],
                 joules.size() < close.size() ? int64_t(joules.size()) : tried,
                 joules[best]);
  }

  llvm::Error store(const Task &task, const Candidate &candidate, int64_t tried,
                    double joules) {
    TuningKey key = task.key;
    key.objective = joules > 0 ? Objective::Energy : Objective::Time;
    // A later release's result is an error, where a full disk is not.
    if (llvm::Error error = database.findRival(key).takeError())
      return error;
    TuningResult result{key,
                        getTarget(task.op).chip->name.str(),
                        getTarget(task.op).card,
                        print(candidate.schedule),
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
      whole = false;
    }
    return llvm::Error::success();
  }

  /// What the database could not take still serves this compile.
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

  llvm::Error race(const Task &task) {
    // Two at once would slow each other down.
    static std::mutex mutex;
    std::lock_guard lock(mutex);
    Trials trials(task.op, testbed);
    std::list<Candidate> field;
    int64_t tried = 0;
    if (llvm::Error error = screen(task, trials, field).moveInto(tried))
      return error;
    if (field.empty())
      return stopped ? llvm::Error::success()
                     : llvm::createStringError("no candidate works");
    llvm::Expected<Candidate &> best =
        chooseForTime(task, trials, field, tried);
    if (!best)
      return best.takeError();
    for (const Candidate &candidate : field)
      runtime::log(runtime::LogLevel::Info,
                   llvm::formatv("{0:f2} us: {1}", candidate.getSeconds() * 1e6,
                                 print(candidate.schedule)));
    return objective == Objective::Energy
               ? chooseForEnergy(task, trials, field, *best, tried)
               : llvm::Error::success();
  }

  void tune(const Task &task) {
    runtime::log(runtime::LogLevel::Info, "tuning " + task.key.problem);
    if (llvm::Error error = race(task)) {
      emitWarning(task.op->getLoc(), "cannot finish tuning the op: ")
          << llvm::toString(std::move(error));
      whole = false;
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
  bool cancelled = false, stopped = false, whole = true;
};
} // namespace

bool tensorcore::tune(ModuleOp module, const PipelineOptions &options,
                      const Testbed &testbed, const TuningProgress &progress) {
  if (options.tuningDatabase.empty()) {
    emitWarning(module.getLoc(), "not tuning, as there is no home folder and "
                                 "no tuning-db");
    return false;
  }
  // The variant stage has read it once.
  Calibration calibration =
      llvm::expectedToOptional(
          Calibration::read(module.getContext(), options.calibration))
          .value_or(Calibration());
  return Tuner(options, options.getPolicy(calibration), testbed, progress)
      .run(module);
}
