//===- Explain.cpp - Chooses layouts --------------------------------------===//

#include "Schedule/Decision.h"
#include "Schedule/Search.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTLAYOUTSPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static std::string describe(const SharedTile &tile) {
  return llvm::formatv("{0}x{1} with a {2}-byte swizzle{3}", tile.shape.row,
                       tile.shape.column, tile.swizzle,
                       tile.countMatrixPasses() > 1 ? " (bank conflicts)" : "");
}

static void explainLayouts(ContractionOp op, const Problem &problem,
                           const Schedule &s) {
  for (auto [topic, isA] :
       {std::pair("load a", true), std::pair("load b", false)}) {
    Operand operand = isA != s.swap ? Operand::A : Operand::B;
    std::string more;
    if (problem[operand].windowed)
      more = s.load == CopyKind::TMA ? ", in im2col mode" : ", pixel by pixel";
    if (problem[operand].held)
      more += ", and from there through registers";
    if (int64_t sharers = s.getSharers(operand); sharers > 1)
      more += llvm::formatv(", multicast to {0} blocks", sharers);
    if (problem[operand].converts())
      more += llvm::formatv("; {0} {1} first",
                            problem.arithmetic.pieces > 1 ? "split into three"
                                                          : "converted to",
                            getName(problem[operand].type));
    else if (s.mayRepack(operand))
      more += problem[operand].aligned
                  ? "; repacked first if it turns out misaligned"
                  : "; repacked first, as its rows are not contiguous and "
                    "16-byte aligned";
    explain(op, topic, "{0}, {1}{2}", s.load,
            describe(getSharedTile(problem, s, operand)), more);
  }
  if (problem.target.chip->has(Feature::TMA) && !problem.mayUseTMA())
    explain(op, "no tma", "{0}", problem.tmaObstacle);
  if (s.splitK > 1)
    return explain(op, "store", "by the kernel that adds the parts");
  StringRef reason;
  if (planSegments(problem, s))
    reason = " (realigned, as rows do not start and end on 16-byte "
             "boundaries)";
  else if (!problem[Operand::C].aligned)
    reason = s.swap ? " (element by element, as the product is transposed)"
                    : " (element by element, as rows are not aligned)";
  else if (problem[Operand::C].windowed)
    reason = " (pixel by pixel, as they are not evenly spaced)";
  else if (Pins(op).store)
    reason = " (pinned)";
  else if (!problem.target.chip->has(Feature::TMA))
    reason = " (the chip has no tma)";
  else if (s.store == CopyKind::Plain && problem.mayUseTMA())
    reason = " (tma is slow on such narrow pieces)";
  explain(op, "store", "{0}{1}, staged by each warp through {2} of {3}",
          s.store, reason, getStagingDepth(problem, s),
          describe(getSharedTile(problem, s, Operand::C)));
}

/// The types do not suggest that this takes time.
static void remarkOnTransposes(ContractionOp op, const Problem &problem,
                               const Schedule &s) {
  for (Operand own : {Operand::A, Operand::B})
    if (const Matrix &matrix = problem[problem.getOwn(own)];
        matrix.turned && !matrix.aligned && !matrix.converts())
      emitRemark(op.getLoc(), "transposing ")
          << (own == Operand::A ? "a" : "b") << " on each call, as "
          << stringifyEnum(InstructionKind(s.instruction->kind)) << " takes "
          << getName(matrix.factor) << " only with K contiguous";
}

static LogicalResult selectLayouts(ContractionOp op) {
  FailureOr<Problem> problem = getProblem(op);
  if (failed(problem))
    return failure();
  FailureOr<Schedule> schedule = readSchedule(op, *problem, Decision::Tiles);
  if (failed(schedule))
    return failure();
  Problem oriented = problem->orient(schedule->swap);
  remarkOnTransposes(op, oriented, *schedule);
  explainLayouts(op, oriented, *schedule);
  Pins(op).record(*schedule, Decision::Layouts).writeTo(op);
  return success();
}

namespace {
struct SelectLayouts : tensorcore::impl::SelectLayoutsPassBase<SelectLayouts> {
  void runOnOperation() override {
    if (failed(decideEach(getOperation(), selectLayouts)))
      signalPassFailure();
  }
};
} // namespace
