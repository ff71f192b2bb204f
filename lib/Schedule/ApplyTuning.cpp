//===- ApplyTuning.cpp - Pins the schedules that were measured ------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Schedule/Tuning.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_APPLYTUNINGPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
struct ApplyTuning : tensorcore::impl::ApplyTuningPassBase<ApplyTuning> {
  using Base::Base;

  void runOnOperation() override {
    if (database.empty() || gpu.empty())
      return markAllAnalysesPreserved();
    if (failed(forEachScheduledOp(getOperation(), [&](KernelFamily &family) {
          return apply(family);
        })))
      signalPassFailure();
  }

  LogicalResult apply(const KernelFamily &family) const {
    ScheduledOp op = family.op;
    Policy policy{workspaceLimit, batchInvariant, {}};
    TuningDatabase results(database);
    for (const TuningKey &key :
         listTuningKeys(family, policy, gpu, objective)) {
      auto found = results.find(key);
      if (found && !*found)
        continue;
      if (!found)
        emitWarning(op.getLoc(), "ignoring the tuning result ")
            << toString(found.takeError());
      else if (failed(applySchedule(op, (*found)->schedule, policy)))
        emitWarning(op.getLoc(), "ignoring the tuning result '")
            << results.getPath(key) << "': its schedule does not fit";
      else
        explain(op, "tuned",
                "for {0}: {1:f1} us on the {2}, among {3} candidates",
                key.objective == Objective::Time ? "time" : "energy",
                (*found)->seconds * 1e6, key.gpu, (*found)->candidates);
      break;
    }
    return success();
  }
};
} // namespace
