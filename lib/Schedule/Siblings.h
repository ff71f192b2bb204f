//===- Siblings.h - Scheduled ops that share one launch -------------------===//
//
// A `tc_host.merged` may hold several scheduled ops, such as the GEMMs for q, k
// and v. The first has the schedule, and its family emits the kernels for all.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SCHEDULE_SIBLINGS_H
#define TENSORCORE_SCHEDULE_SIBLINGS_H

#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The `tc_host.merged` that holds `op` and its siblings, or else `op` itself.
inline Operation *getLaunchRoot(ScheduledOp op) {
  return isa_and_present<host::MergedOp>(op->getParentOp()) ? op->getParentOp()
                                                            : op.getOperation();
}

/// The `tc_host.recomputed` that the op's launch is a part of, or null.
inline host::RecomputedOp getRecomputed(ScheduledOp op) {
  return dyn_cast_if_present<host::RecomputedOp>(
      getLaunchRoot(op)->getParentOp());
}

/// The ops that `root` is or holds, in order.
inline SmallVector<ScheduledOp> getLaunchedOps(Operation *root) {
  SmallVector<ScheduledOp> ops;
  root->walk([&](ScheduledOp op) { ops.push_back(op); });
  return ops;
}

/// Whether `op` is alone in its launch, or is the first of its siblings.
inline bool leadsLaunch(ScheduledOp op) {
  return getLaunchedOps(getLaunchRoot(op)).front() == op;
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_SIBLINGS_H
