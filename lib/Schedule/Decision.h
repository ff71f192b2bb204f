//===- Decision.h - What the deciding passes share ------------------------===//

#ifndef TENSORCORE_SCHEDULE_DECISION_H
#define TENSORCORE_SCHEDULE_DECISION_H

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Conv/ImplicitGemm.h"
#include "Schedule/Passes.h"
#include "Schedule/Search.h"
#include "mlir/IR/Remarks.h"

namespace mlir::tensorcore {

/// Calls `decide` on every op that takes a schedule, also after a failure, so
/// that one run reports all that is wrong.
template <typename Op = ContractionOp, typename Decide>
LogicalResult decideEach(ModuleOp module, Decide decide) {
  SmallVector<Op> ops;
  module.walk([&](Op op) {
    if (takesSchedule(op))
      ops.push_back(op);
  });
  return success(
      llvm::count_if(ops, [&](Op op) { return failed(decide(op)); }) == 0);
}

inline FailureOr<Policy> readPolicy(ModuleOp module, int64_t workspaceLimit,
                                    bool batchInvariant,
                                    StringRef calibration) {
  llvm::Expected<Calibration> constants = Calibration::read(calibration);
  if (!constants)
    return emitError(module.getLoc(), "cannot read the calibration ")
           << llvm::toString(constants.takeError());
  return Policy{workspaceLimit, batchInvariant, *constants};
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_DECISION_H
