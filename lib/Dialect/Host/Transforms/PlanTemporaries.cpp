//===- PlanTemporaries.cpp - The lifetimes of temporaries -----------------===//

#include "Analysis/Aliases.h"
#include "Dialect/Host/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::tensorcore::host {
#define GEN_PASS_DEF_PLANTEMPORARIESPASS
#include "Dialect/Host/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::host

using namespace mlir;
using namespace mlir::tensorcore;

/// Whether `op` runs one of its regions once, and returns what that yields.
static bool isBranch(Operation *op) {
  return isa<RegionBranchOpInterface>(op) && !isa<LoopLikeOpInterface>(op) &&
         llvm::all_of(op->getRegions(),
                      [](Region &region) { return region.hasOneBlock(); });
}

/// Adds a result to `branch` for `temporary`, which one of its regions yields
/// an alias of. The existing result cannot be freed, because it may be another
/// buffer. The other regions yield an empty temporary for the new result.
static Value passOutward(Operation *branch, Value temporary) {
  auto own = cast<MemRefType>(temporary.getType());
  auto type =
      own.clone(SmallVector<int64_t>(own.getRank(), ShapedType::kDynamic));
  for (Region &region : branch->getRegions()) {
    Operation *yield = region.front().getTerminator();
    ImplicitLocOpBuilder b(temporary.getLoc(), yield);
    Value given;
    if (&region == temporary.getParentRegion())
      given = b.createOrFold<memref::CastOp>(type, temporary);
    else
      given = memref::AllocOp::create(
          b, type,
          SmallVector<Value>(own.getRank(),
                             arith::ConstantIndexOp::create(b, 0)));
    yield->insertOperands(yield->getNumOperands(), given);
  }
  OperationState state(branch->getLoc(), branch->getName(),
                       branch->getOperands(), branch->getResultTypes(),
                       branch->getAttrs());
  state.addTypes(type);
  for (Region &region : branch->getRegions())
    state.addRegion()->takeBody(region);
  Operation *wider = OpBuilder(branch).create(state);
  branch->replaceAllUsesWith(wider->getResults().drop_back());
  branch->erase();
  return wider->getResults().back();
}

/// Passes `alloc` out of each branch that it outlives. Returns the value that
/// holds it in the block where its lifetime ends.
static FailureOr<Value> passOutOfBranches(memref::AllocOp alloc) {
  for (Value temporary = alloc;;) {
    SmallVector<Operation *> users =
        findUsersIn(temporary.getParentBlock(), alloc);
    if (users.empty() || !users.back()->hasTrait<OpTrait::IsTerminator>())
      return temporary;
    Operation *parent = users.back()->getParentOp();
    if (!isBranch(parent))
      return emitError(alloc.getLoc(), "a temporary cannot leave a '")
             << parent->getName() << "'";
    temporary = passOutward(parent, temporary);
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
