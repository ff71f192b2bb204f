//===- LikeFamily.h - What attention and its gradient share ---------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_LIKEFAMILY_H
#define TENSORCORE_KERNELS_ATTENTION_LIKEFAMILY_H

#include "Kernels/Attention/Problem.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore::attention {

/// The part of a family that follows from the op's sizes and clauses.
class AttentionLikeFamily : public KernelFamily {
public:
  LogicalResult analyze() override;

  SizeBounds getTypicalSizes() const override {
    return {{1, 1, 256, 1}, {32, 8192, 16384, 256}};
  }
  Int emitExtent(ImplicitLocOpBuilder &b, Extent extent) const override;
  void chooseShapes(Sizes call, Shapes &shapes) const override;
  double getFlopsPerCycle() const override;

  InstructionChoice chooseInstruction(int64_t, bool) const override;
  Overrides record(Overrides fields, const Schedule &s,
                   Decision) const override;

  void describeForTuning(raw_ostream &os) const override;
  SmallVector<Schedule> shortlist(ArrayRef<Schedule> ranked,
                                  const Policy &policy) const override;

protected:
  explicit AttentionLikeFamily(AttentionLikeOp op)
      : KernelFamily(op), attention(op), loops(attention.getLoops()) {}

  /// Emits the number of visible scores in a call, as an i64.
  Int emitScoreCount(ImplicitLocOpBuilder &b) const;

  /// The schedule that is written on the op, which has not been checked.
  FailureOr<Schedule> readSchedule() const;

  // These give the parts of `explainTiles` that both families have.
  void explainResources(ArrayRef<Schedule> ranked, const Policy &policy,
                        const Resources &resources) const;
  void explainMask(bool classifies, bool stagesInputs) const;

  /// Requires that the call's sizes agree and are in range, as its rate of
  /// dropout must be.
  LogicalResult checkCall(ImplicitLocOpBuilder &b) const;

  Attention attention;
  std::optional<Problem> problem;

private:
  ArrayRef<OperandDim> getLoop(Extent extent) const;
  SizeRange findRange(Extent extent) const;
  bool checkSequences(ImplicitLocOpBuilder &b) const;

  SharedSizes loops;
};

/// The steps that take a family's own `Config`, and the function that checks
/// its schedules. `planOccupancy` and `emitLaunches` are found beside `Config`.
template <typename Config, auto checkSchedule>
class ConfiguredFamily : public AttentionLikeFamily {
public:
  FailureOr<Schedule> resolve(Decision) const override {
    FailureOr<Schedule> schedule = readSchedule();
    if (failed(schedule))
      return failure();
    if (Rules rules;
        !checkSchedule(rules, *problem, *schedule, Policy(), /*maySpill=*/true))
      return rules.report(op);
    schedule->blocksPerSM = planOccupancy(Config(*problem, *schedule));
    return schedule;
  }

  LogicalResult emit(ImplicitLocOpBuilder &b) const override {
    FailureOr<Schedule> schedule = resolve(Decision::Layouts);
    return failed(schedule) || failed(checkCall(b))
               ? failure()
               : emitLaunches(b, Config(*problem, *schedule),
                              emitExtent(b, &Sizes::batch),
                              emitExtent(b, &Sizes::n));
  }

protected:
  using AttentionLikeFamily::AttentionLikeFamily;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_LIKEFAMILY_H
