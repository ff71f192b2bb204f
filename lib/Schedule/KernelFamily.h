//===- KernelFamily.h - What the compiler asks of a kind of kernel --------===//
//
// A family is one kind of kernel, such as GEMM or attention. The passes, the
// tuner and the tools drive every family through this interface, and none of
// them asks which one it has. docs/internals/contributing.md shows how to add
// one.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SCHEDULE_KERNELFAMILY_H
#define TENSORCORE_SCHEDULE_KERNELFAMILY_H

#include "Builder/Int.h"
#include "Schedule/Search.h"

namespace mlir::tensorcore {

struct Prediction {
  double seconds;
  /// The resource that limits the mainloop.
  StringRef bound = {};
  /// How many work tiles the busiest block computes.
  int64_t waves = 0;
};

/// Predicts one schedule's time for each of several calls.
using CostModel =
    std::function<SmallVector<Prediction>(const Schedule &, ArrayRef<Sizes>)>;

struct InstructionChoice {
  /// The fastest instruction that agrees with the op's pinned fields.
  InstructionKind kind;
  /// What it is the fastest for, such as "sparse f16".
  std::string purpose;
  /// Why the op is not to run on tensor cores. Empty if it is.
  std::string fallbackReason;
};

/// A copy of an op, and the most kernels that its sizes may be divided among.
struct Variant {
  ScheduledOp op;
  size_t budget;
};

/// Replaces `op` by `if (condition) op else copy`, and returns the copy.
ScheduledOp branch(ScheduledOp op,
                   function_ref<Int(ImplicitLocOpBuilder &)> condition);

/// One op, as the family that generates its kernels sees it. An instance is
/// stale once the op changes.
class KernelFamily {
public:
  static std::unique_ptr<KernelFamily> get(ScheduledOp op);

  /// The op's family after `analyze`, or null if that has reported an error.
  static std::unique_ptr<KernelFamily> describe(ScheduledOp op);

  virtual ~KernelFamily() = default;

  /// False for an op that gets a SIMT kernel, which has nothing to choose.
  virtual bool needsSchedule() const { return true; }

  /// Expands the clauses of the op that no kernel takes. It may erase the op.
  virtual void legalize() {}

  /// The dimensions of an operand that should be innermost, in that order.
  virtual SmallVector<int64_t> getInnermostDims(OpOperand &) { return {}; }

  /// Emits the count of multiply-adds that a call asks for, as an i64.
  virtual Int emitMultiplyAdds(ImplicitLocOpBuilder &b) const = 0;

  /// Finds all that matters to the op's schedule, `sizes` included, or reports
  /// why it can have no kernel. Every method below needs this first.
  virtual LogicalResult analyze() = 0;

  // Sizes.

  /// The sizes outside which the best schedule hardly changes or matters.
  virtual SizeBounds getTypicalSizes() const = 0;

  SmallVector<Sizes> sample(int64_t count = 31) const {
    return sizes.sample(count, getTypicalSizes());
  }

  /// Emits one extent of the current call, as an i64.
  virtual Int emitExtent(ImplicitLocOpBuilder &b, Extent extent) const = 0;

  /// Chooses the arrays' shapes for a call of about `call`, for the tuner.
  virtual void chooseShapes(Sizes call, Shapes &shapes) const = 0;

  /// One SM's peak rate for the operations that `emitMultiplyAdds` counts.
  virtual double getFlopsPerCycle() const = 0;

  // Decisions, in the order of their passes.

  /// Divides the op by anything but its sizes, and shares out the `budget`.
  virtual FailureOr<SmallVector<Variant>> specialize(const Policy &,
                                                     size_t budget) {
    return SmallVector<Variant>{{op, budget}};
  }

  virtual InstructionChoice chooseInstruction(int64_t minMatrixSize,
                                              bool batchInvariant) const = 0;

  /// Writes the instruction on the op, unless the tiles will bring it.
  virtual void recordInstruction(InstructionKind) const {}

  /// Offers each schedule that agrees with the op's pinned fields. Among those
  /// of equal cost, the first is chosen.
  virtual void enumerate(const Policy &policy, Candidates &found) const = 0;

  /// The model refers to this instance, and must not outlive it.
  virtual CostModel getCostModel(const Policy &policy) const = 0;

  /// Adds to `fields` those of one decision.
  virtual Overrides record(Overrides fields, const Schedule &schedule,
                           Decision decision) const = 0;

  /// Reads the schedule off an op that has every decision up to `last`, and
  /// checks it. Later fields get their defaults. It never searches.
  virtual FailureOr<Schedule> resolve(Decision last) const = 0;

  /// Gives the reasons for the first of `ranked`, which `--explain` prints.
  virtual void explainTiles(ArrayRef<Schedule> ranked,
                            const Policy &policy) const = 0;
  virtual void explainLayouts(const Schedule &) const {}

  // Tuning.

  /// Writes the part of the op's tuning key that follows its sizes. Stored
  /// results are found by this text, so it must never change.
  virtual void describeForTuning(raw_ostream &os) const = 0;

  /// The schedules that are worth timing, the most promising first.
  virtual SmallVector<Schedule> shortlist(ArrayRef<Schedule> ranked,
                                          const Policy &policy) const = 0;

  // Lowering.

  /// Emits the op's checks, kernels and launches. The caller erases the op.
  virtual LogicalResult emit(ImplicitLocOpBuilder &b) const = 0;

  mutable ScheduledOp op;
  /// A caller may put another target here before `analyze`.
  Target target;
  SizeBounds sizes = {};

protected:
  explicit KernelFamily(ScheduledOp op) : op(op), target(getTarget(op)) {}

  /// Leaves `op` the calls whose `extent` is at most `last`, and returns a copy
  /// that takes the others.
  ScheduledOp splitAt(Extent extent, int64_t last) const;

  /// Requires that a call's extents, which have these names, lie in `sizes`.
  LogicalResult checkBounds(ImplicitLocOpBuilder &b,
                            ArrayRef<StringRef> names) const;
};

/// What a family registers.
struct FamilyInfo {
  /// Gives null for an op of another family.
  std::unique_ptr<KernelFamily> (*match)(ScheduledOp);
  /// The constants of its cost model, at their built-in values.
  ArrayRef<Calibration::Constant> constants;
};

void registerKernelFamilies(DialectRegistry &registry,
                            ArrayRef<FamilyInfo> families);
ArrayRef<FamilyInfo> getKernelFamilies(MLIRContext *context);

/// Calls `decide` on each op under `root` that needs a schedule, with its
/// analyzed family. It goes on after a failure, to report all that is wrong.
LogicalResult
forEachScheduledOp(Operation *root,
                   function_ref<LogicalResult(KernelFamily &)> decide);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_KERNELFAMILY_H
