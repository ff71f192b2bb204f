//===- RecomputeRows.cpp - Moves a short norm into the GEMM after it ------===//

#include "Dialect/Host/IR/Effects.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Cost/Pricer.h"
#include "Kernels/Passes.h"
#include "Kernels/Simt/Recomputation.h"
#include "Schedule/Siblings.h"
#include "Support/Source.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_RECOMPUTEROWSPASS
#include "Kernels/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// The group that writes the `a` of `op`, if it can move down into its launch.
static host::FusedOp findProducer(GemmOp op) {
  Operation *root = getLaunchRoot(op), *writer = root->getPrevNode();
  while (writer && !host::mayWrite(writer, op.getA()))
    writer = writer->getPrevNode();
  auto group = dyn_cast_if_present<host::FusedOp>(writer);
  if (!group || !simt::Recomputation::describe(group, op.getA()))
    return nullptr;
  for (Operation *other = group->getNextNode(); other != root;
       other = other->getNextNode())
    if (!host::commute(group, other))
      return nullptr;
  return host::mayWrite(root, host::getUsedValues(group).getArrayRef())
             ? nullptr
             : group;
}

static void recompute(GemmOp op, Pricer &pricer) {
  host::FusedOp group = findProducer(op);
  std::unique_ptr<ContractionFamily> family =
      group ? describeQuietly(op) : nullptr;
  if (!family || family->sizes.max.m > kWarpTotals)
    return;
  Times apart = pricer.predict(*family);
  apart += pricer.predictRows(*family);

  Operation *root = getLaunchRoot(op), *next = group->getNextNode();
  OpBuilder b(root);
  auto both = host::RecomputedOp::create(b, op.getLoc());
  Block *body = b.createBlock(&both.getOps());
  group->moveBefore(body, body->end());
  root->moveBefore(body, body->end());
  family = describeQuietly(op);
  if (family && isFaster(pricer.predict(*family), apart))
    return explain(op, "fused", "the rows at {0}, which each block recomputes",
                   formatLocation(group.getLoc()));
  root->moveBefore(both);
  group->moveBefore(next);
  both.erase();
}

namespace {
struct RecomputeRows : tensorcore::impl::RecomputeRowsPassBase<RecomputeRows> {
  using Base::Base;

  void runOnOperation() override {
    if (batchInvariant)
      return markAllAnalysesPreserved();
    FailureOr<Policy> policy = Policy::read(getOperation(), workspaceLimit,
                                            batchInvariant, calibration);
    if (failed(policy))
      return signalPassFailure();
    Pricer pricer(*policy);
    for (ScheduledOp op : getLaunchedOps(getOperation()))
      if (auto gemm = dyn_cast<GemmOp>(*op);
          gemm && gemm.hasPureBufferSemantics() && leadsLaunch(op) &&
          !getRecomputed(op))
        recompute(gemm, pricer);
  }
};
} // namespace
