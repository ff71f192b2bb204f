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
  /// Why the candidate failed, or empty if it has not.
  std::string failure = {};
  std::unique_ptr<Program> program = {};
  std::unique_ptr<runtime::Module> module = {};
  /// Each size that the candidate is timed on has a graph, and the time of one
  /// call in each round.
  std::vector<std::unique_ptr<runtime::Graph>> graphs = {};
  std::vector<std::vector<double>> rounds = {};

  /// The time of one call, as a geometric mean over the sizes.
  double getSeconds() const;
};

class Trials {
public:
  Trials(ScheduledOp op, const Testbed &testbed);

  /// Compiles and loads the candidates in parallel.
  void build(MutableArrayRef<Candidate> candidates);

  /// Allocates the arrays that all candidates share, if `candidate` is the
  /// first that compiled.
  llvm::Error prepare(const Candidate &candidate);

  /// Checks the result of a compiled candidate, and then times it once.
  llvm::Error checkAndTime(Candidate &candidate);

  llvm::Error time(Candidate &candidate);

  /// The energy of one call, as a geometric mean over the sizes.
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
