//===- Trials.h - One op's candidates on scratch buffers ------------------===//

#ifndef TENSORCORE_TUNER_TRIALS_H
#define TENSORCORE_TUNER_TRIALS_H

#include "Bench/Benchmark.h"
#include "Check/Checker.h"
#include "Tuner/Isolation.h"
#include "Tuner/Tuner.h"

namespace mlir::tensorcore::tuner {

struct Candidate {
  ScheduleAttr schedule;
  /// Why it is out. Empty if it is not.
  std::string failure = {};
  std::unique_ptr<Program> program = {};
  std::unique_ptr<runtime::Module> module = {};
  /// For each size that it is tried on: a graph, and the times of one call.
  std::vector<std::unique_ptr<runtime::Graph>> graphs = {};
  std::vector<std::vector<double>> rounds = {};

  /// The geometric mean over the sizes.
  double getSeconds() const;
};

class Trials {
public:
  Trials(ScheduledOp op, const Testbed &testbed);

  /// Compiles and loads them, all at once.
  void build(MutableArrayRef<Candidate> candidates);

  /// Makes the arrays that all share, if this is the first that was built.
  llvm::Error prepare(const Candidate &candidate);

  /// Checks the result of one that was built, and then times it once.
  llvm::Error enter(Candidate &candidate);

  llvm::Error time(Candidate &candidate);

  /// Of one call, as a geometric mean over the sizes.
  llvm::Expected<double> measureJoules(Candidate &candidate, double window);

private:
  /// The arguments of a call of one size.
  struct Scratch {
    std::vector<ArrayLayout> layouts;
    std::vector<HostArray> before, after;
    std::optional<Rotation> rotation;
  };

  llvm::Error fill(Scratch &scratch);
  llvm::Error check(const Candidate &candidate, Scratch &scratch);

  const Testbed &testbed;
  IsolatedOp isolated;
  OwningOpRef<func::FuncOp> uninstrumented;
  Observations observations;
  Checker checker;
  std::vector<Scratch> scratches;
};

} // namespace mlir::tensorcore::tuner

#endif // TENSORCORE_TUNER_TRIALS_H
