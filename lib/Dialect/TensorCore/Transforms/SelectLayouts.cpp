//===- SelectLayouts.cpp - Chooses layouts --------------------------------===//

#include "Decision.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTLAYOUTSPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static std::string describe(const SharedTile &tile) {
  return llvm::formatv("{0}x{1} with a {2}-byte swizzle{3}", tile.shape.row,
                       tile.shape.column, tile.swizzle,
                       tile.countMatrixPasses() > 1 ? " (bank conflicts)" : "");
}

static void explainLayouts(GemmOp op, const Problem &problem,
                           const Schedule &schedule) {
  for (Operand operand : {Operand::A, Operand::B}) {
    int64_t sharers = schedule.getSharers(operand);
    explain(op, operand == Operand::A ? "load a" : "load b", "{0}, {1}{2}",
            schedule.load, describe(getSharedTile(problem, schedule, operand)),
            sharers > 1
                ? llvm::formatv(", multicast to {0} blocks", sharers).str()
                : "");
  }
  StringRef reason;
  if (getPins(op).getStore())
    reason = " (pinned)";
  else if (!problem.target.chip->has(Feature::TMA))
    reason = " (the chip has no tma)";
  else if (!problem[Operand::C].hasWholeVectors())
    reason = " (rows do not start and end on 16-byte boundaries)";
  explain(op, "store", "{0}{1}, staged by each warp through {2} of {3}",
          schedule.store, reason, getStagingDepth(problem, schedule),
          describe(getSharedTile(problem, schedule, Operand::C)));
}

static LogicalResult selectLayouts(GemmOp op) {
  FailureOr<Problem> problem = getProblem(op);
  if (failed(problem))
    return failure();
  FailureOr<Schedule> schedule = readSchedule(op, *problem, Decision::Tiles);
  if (failed(schedule))
    return failure();
  explainLayouts(op, *problem, *schedule);
  record(op, *schedule, Decision::Layouts);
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
