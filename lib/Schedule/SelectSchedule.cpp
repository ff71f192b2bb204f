//===- SelectSchedule.cpp - The passes that fill in a schedule ------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTINSTRUCTIONPASS
#define GEN_PASS_DEF_SELECTLAYOUTSPASS
#define GEN_PASS_DEF_SELECTTILESPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
struct SelectInstruction
    : tensorcore::impl::SelectInstructionPassBase<SelectInstruction> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(forEachScheduledOp(getOperation(), [&](KernelFamily &family) {
          return select(family);
        })))
      signalPassFailure();
  }

  LogicalResult select(const KernelFamily &family) const {
    ScheduledOp op = family.op;
    auto [kind, purpose, reason] =
        family.chooseInstruction(minMatrixSize, batchInvariant);
    if (Overrides(op).instruction) {
      explain(op, "instruction", "{0} (pinned)", kind);
    } else if (reason.empty()) {
      explain(op, "instruction", "{0}, the fastest that {1} has for {2}", kind,
              family.target.chip->name, purpose);
    } else if (requireTensorCores) {
      return emitError(op.getLoc(), "require-tensor-cores is set, but ")
             << reason;
    } else {
      emitRemark(op.getLoc(), "falling back to fma: ") << reason;
      explain(op, "instruction", "fma, because {0}", reason);
      kind = InstructionKind::Fma;
    }
    family.recordInstruction(kind);
    return success();
  }
};

struct SelectTiles : tensorcore::impl::SelectTilesPassBase<SelectTiles> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Policy> policy = Policy::read(getOperation(), workspaceLimit,
                                            batchInvariant, calibration);
    auto select = [&](KernelFamily &family) -> LogicalResult {
      auto ranked = rankSchedules(family, *policy);
      if (failed(ranked))
        return failure();
      family.explainTiles(*ranked, *policy);
      family.record(Overrides(family.op), ranked->front(), Decision::Tiles)
          .writeTo(family.op);
      return success();
    };
    if (failed(policy) || failed(forEachScheduledOp(getOperation(), select)))
      signalPassFailure();
  }
};

struct SelectLayouts : tensorcore::impl::SelectLayoutsPassBase<SelectLayouts> {
  void runOnOperation() override {
    auto select = [](KernelFamily &family) -> LogicalResult {
      FailureOr<Schedule> schedule = family.resolve(Decision::Tiles);
      if (failed(schedule))
        return failure();
      family.explainLayouts(*schedule);
      family.record(Overrides(family.op), *schedule, Decision::Layouts)
          .writeTo(family.op);
      return success();
    };
    if (failed(forEachScheduledOp(getOperation(), select)))
      signalPassFailure();
  }
};
} // namespace
