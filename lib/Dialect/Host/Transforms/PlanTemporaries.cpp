//===- PlanTemporaries.cpp - The lifetimes of temporaries -----------------===//

#include "Analysis/Aliases.h"
#include "Dialect/Host/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tensorcore::host {
#define GEN_PASS_DEF_PLANTEMPORARIESPASS
#include "Dialect/Host/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::host

using namespace mlir;
using namespace mlir::tensorcore;

/// Makes `temporary`, which a side of `branch` yields in some form, a result of
/// its own. What the branch gave before might be another buffer, and cannot be
/// freed. The other side gives an empty temporary.
static Value passOutward(scf::IfOp branch, Value temporary) {
  auto own = cast<MemRefType>(temporary.getType());
  auto type =
      own.clone(SmallVector<int64_t>(own.getRank(), ShapedType::kDynamic));
  for (Block *side : {branch.thenBlock(), branch.elseBlock()}) {
    Operation *yield = side->getTerminator();
    ImplicitLocOpBuilder b(temporary.getLoc(), yield);
    Value given;
    if (side == temporary.getParentBlock())
      given = b.createOrFold<memref::CastOp>(type, temporary);
    else
      given = memref::AllocOp::create(
          b, type,
          SmallVector<Value>(own.getRank(),
                             arith::ConstantIndexOp::create(b, 0)));
    yield->insertOperands(yield->getNumOperands(), given);
  }
  ImplicitLocOpBuilder b(branch.getLoc(), branch);
  auto wider = scf::IfOp::create(b, branch.thenYield().getOperandTypes(),
                                 branch.getCondition());
  wider.getThenRegion().takeBody(branch.getThenRegion());
  wider.getElseRegion().takeBody(branch.getElseRegion());
  branch.replaceAllUsesWith(wider.getResults().drop_back());
  branch.erase();
  return wider.getResults().back();
}

/// Gives the value that holds the temporary where its life ends.
static FailureOr<Value> passOutOfBranches(memref::AllocOp alloc) {
  for (Value temporary = alloc;;) {
    SmallVector<Operation *> users =
        findUsersIn(temporary.getParentBlock(), alloc);
    if (users.empty() || !users.back()->hasTrait<OpTrait::IsTerminator>())
      return temporary;
    Operation *parent = users.back()->getParentOp();
    if (!isa<scf::IfOp>(parent))
      return emitError(alloc.getLoc(), "a temporary cannot leave a '")
             << parent->getName() << "'";
    temporary = passOutward(cast<scf::IfOp>(parent), temporary);
  }
}

static LogicalResult planTemporaries(MutableArrayRef<memref::AllocOp> allocs) {
  // A later temporary may rebuild the branch whose result is an earlier one, so
  // each is tracked through the operand of its `dealloc`.
  SmallVector<memref::DeallocOp> deallocs;
  OpBuilder b(allocs[0]->getContext());
  for (memref::AllocOp alloc : allocs) {
    FailureOr<Value> temporary = passOutOfBranches(alloc);
    if (failed(temporary))
      return failure();
    b.setInsertionPoint(temporary->getParentBlock()->getTerminator());
    deallocs.push_back(
        memref::DeallocOp::create(b, alloc.getLoc(), *temporary));
  }
  // Each move invalidates a block's cached op order, so nothing moves until all
  // positions are known.
  SmallVector<std::pair<Operation *, Operation *>> places;
  for (auto [alloc, dealloc] : llvm::zip_equal(allocs, deallocs)) {
    SmallVector<Operation *> users = findUsersIn(alloc->getBlock(), alloc);
    places.emplace_back();
    if (!users.empty())
      places.back() = {
          users.front(),
          findUsersIn(dealloc.getMemref().getParentBlock(), alloc).back()};
  }
  for (auto [alloc, dealloc, place] :
       llvm::zip_equal(allocs, deallocs, places)) {
    if (!place.first) {
      dealloc->erase();
      alloc->erase();
      continue;
    }
    alloc->moveBefore(place.first);
    dealloc->moveAfter(place.second);
  }
  return success();
}

static LogicalResult planFunction(func::FuncOp function) {
  SmallVector<memref::AllocOp> allocs;
  DenseSet<Value> temporaries;
  function.walk([&](memref::AllocOp alloc) {
    allocs.push_back(alloc);
    temporaries.insert_range(getAliases(alloc));
  });
  WalkResult cleared = function.walk([&](memref::DeallocOp op) -> WalkResult {
    if (!temporaries.contains(op.getMemref()))
      return emitError(op.getLoc(), "only a temporary can be freed");
    op.erase();
    return success();
  });
  if (cleared.wasInterrupted())
    return failure();
  return allocs.empty() ? success() : planTemporaries(allocs);
}

namespace {
struct PlanTemporaries : host::impl::PlanTemporariesPassBase<PlanTemporaries> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(planFunction(function)))
        return signalPassFailure();
  }
};
} // namespace
