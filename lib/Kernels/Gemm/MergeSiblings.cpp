//===- MergeSiblings.cpp - One launch for GEMMs that share A --------------===//

#include "Analysis/Aliases.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Cost/Pricer.h"
#include "Kernels/Passes.h"
#include "Schedule/Siblings.h"
#include "Support/Source.h"
#include "mlir/Analysis/TopologicalSortUtils.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_MERGESIBLINGSPASS
#include "Kernels/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// Whether each of `ops` can move down to the last.
static bool canSink(ArrayRef<GemmOp> ops) {
  for (GemmOp op : ops)
    for (Operation *other = op; other != ops.back();)
      if (!host::commute(op, other = other->getNextNode()))
        return false;
  return true;
}

/// If each of `ops` can move up to the first, gives the views and allocations
/// that must move with them, in order.
static std::optional<SetVector<Operation *>> planHoist(ArrayRef<GemmOp> ops) {
  Operation *first = ops.front();
  SetVector<Operation *> moved;
  for (GemmOp op : ops) {
    for (Operation *other = first; other != op; other = other->getNextNode())
      // A check may guard the size of an allocation.
      if (isa<host::RequireOp>(other) || !host::commute(op, other))
        return std::nullopt;
    moved.insert(op);
  }
  for (size_t next = 0; next < moved.size(); ++next)
    for (Value value : host::getUsedValues(moved[next])) {
      Operation *source = value.getDefiningOp();
      if (!source || source->getBlock() != first->getBlock() ||
          source->isBeforeInBlock(first))
        continue;
      if (!host::leavesArraysAlone(source))
        return std::nullopt;
      moved.insert(source);
    }
  moved.set_subtract(ops);
  return topologicalSort(moved);
}

/// Whether the cost model prefers one launch for all of `ops`.
static bool isWorthMerging(ArrayRef<GemmOp> ops, Pricer &pricer) {
  std::unique_ptr<ContractionFamily> all = describeQuietly(ops.front());
  Times apart = pricer.predict(*all);
  for (GemmOp op : ops.drop_front()) {
    std::unique_ptr<ContractionFamily> other = describeQuietly(op);
    if (!all->canJoin(*other))
      return false;
    apart += pricer.predict(*other);
    all->join(std::move(other));
  }
  // The kernel that gathers misaligned operands takes no siblings.
  return all->own.getRepackBytes(Operand::A) +
                 all->own.getRepackBytes(Operand::B) <=
             pricer.policy.workspaceLimit &&
         isFaster(pricer.predict(*all), apart);
}

/// Moves `ops` into one `tc_host.merged`, if they can meet and that pays.
static LogicalResult merge(ArrayRef<GemmOp> ops, Pricer &pricer) {
  bool sinks = canSink(ops);
  auto hoisted = sinks ? SetVector<Operation *>() : planHoist(ops);
  if (!hoisted || !isWorthMerging(ops, pricer))
    return failure();
  GemmOp first = ops.front();
  OpBuilder b(sinks ? ops.back() : first);
  auto group = host::MergedOp::create(b, first.getLoc());
  Block *body = b.createBlock(&group.getOps());
  for (Operation *op : *hoisted)
    op->moveBefore(group);
  for (GemmOp op : ops) {
    op->moveBefore(body, body->end());
    op.getAMutable().set(first.getA());
    if (op == first)
      continue;
    explain(first, "fused", "the GEMM at {0}, as a sibling in the same launch",
            formatLocation(op.getLoc()));
  }
  return success();
}

/// Merges what it can of `ops`, which lie in one block and read one buffer.
static void mergeAmong(SmallVector<GemmOp> ops, Pricer &pricer) {
  while (ops.size() > 1) {
    SmallVector<GemmOp> chosen{ops.front()};
    std::unique_ptr<ContractionFamily> first = describeQuietly(ops.front());
    for (GemmOp op : llvm::drop_begin(ops))
      if (first && llvm::size(chosen) < kMaxSiblings &&
          isSameView(chosen.front().getA(), op.getA()))
        if (auto other = describeQuietly(op); other && first->canJoin(*other))
          chosen.push_back(op);
    while (chosen.size() > 1 && failed(merge(chosen, pricer)))
      chosen.pop_back();
    llvm::erase_if(ops,
                   [&](GemmOp op) { return llvm::is_contained(chosen, op); });
  }
}

namespace {
struct MergeSiblings : tensorcore::impl::MergeSiblingsPassBase<MergeSiblings> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Policy> policy = Policy::read(getOperation(), workspaceLimit,
                                            batchInvariant, calibration);
    if (failed(policy))
      return signalPassFailure();
    llvm::MapVector<std::pair<Block *, Value>, SmallVector<GemmOp>> readers;
    getOperation().walk([&](GemmOp op) {
      // A pinned schedule is meant for one GEMM.
      if (op.hasPureBufferSemantics() && !op.getScheduleAttr() &&
          !op.getBoundsAttr() && getLaunchRoot(op) == op)
        if (SmallVector<Value> buffers = findBuffers(op.getA());
            buffers.size() == 1)
          readers[{op->getBlock(), buffers.front()}].push_back(op);
    });
    Pricer pricer(*policy);
    for (auto &ops : llvm::make_second_range(readers))
      mergeAmong(ops, pricer);
  }
};
} // namespace
