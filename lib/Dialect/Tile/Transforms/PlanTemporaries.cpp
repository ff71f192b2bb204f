//===- PlanTemporaries.cpp - The lifetimes of temporaries -----------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tensorcore/Dialect/Tile/Transforms/Passes.h"
#include "tensorcore/Support/Aliases.h"

namespace mlir::tensorcore::tile {
#define GEN_PASS_DEF_PLANTEMPORARIESPASS
#include "tensorcore/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::tile

using namespace mlir;
using namespace mlir::tensorcore;

/// The ops of `block` that use `temporary`, or hold one that does, in order.
static SmallVector<Operation *> findUsersIn(Block *block, Value temporary) {
  SmallVector<Operation *> users;
  for (Value alias : getAliases(temporary))
    for (Operation *user : alias.getUsers())
      if (Operation *ancestor = block->findAncestorOpInBlock(*user))
        users.push_back(ancestor);
  llvm::sort(users, [](Operation *a, Operation *b) {
    return a != b && a->isBeforeInBlock(b);
  });
  return users;
}

/// Makes `temporary`, which a side of `branch` yields in some form, a result of
/// its own. What the branch gave before might be another buffer, and cannot be
/// freed. The other side gives an empty temporary.
static Value passOutwards(scf::IfOp branch, Value temporary) {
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

static LogicalResult planTemporary(memref::AllocOp alloc) {
  Value temporary = alloc;
  SmallVector<Operation *> users = findUsersIn(alloc->getBlock(), alloc);
  if (users.empty()) {
    alloc.erase();
    return success();
  }
  alloc->moveBefore(users.front());
  Operation *last = users.back();
  while (last->hasTrait<OpTrait::IsTerminator>()) {
    auto branch = dyn_cast<scf::IfOp>(last->getParentOp());
    if (!branch)
      return emitError(alloc.getLoc(), "a temporary cannot leave a '")
             << last->getParentOp()->getName() << "'";
    temporary = passOutwards(branch, temporary);
    last = findUsersIn(temporary.getParentBlock(), alloc).back();
  }
  OpBuilder b(alloc.getContext());
  b.setInsertionPointAfter(last);
  memref::DeallocOp::create(b, alloc.getLoc(), temporary);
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
  return success(!cleared.wasInterrupted() &&
                 llvm::all_of(allocs, [](memref::AllocOp alloc) {
                   return succeeded(planTemporary(alloc));
                 }));
}

namespace {
struct PlanTemporaries : tile::impl::PlanTemporariesPassBase<PlanTemporaries> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(planFunction(function)))
        return signalPassFailure();
  }
};
} // namespace
