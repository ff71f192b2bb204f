//===- PlanTemporaries.cpp - The lifetimes of temporaries -----------------===//

#include "Analysis/Aliases.h"
#include "Analysis/CarriedValues.h"
#include "Builder/DeferViews.h"
#include "Builder/SourceOps.h"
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

/// Frees `previous`, the temporary that `alloc` made in the previous run of the
/// loop's `body`, after the last use of what the body was passed of it.
static LogicalResult freePrevious(Block &body, Value previous,
                                  memref::AllocOp alloc) {
  SetVector<Value> aliases = getAliases(alloc);
  Operation *last = nullptr;
  for (Value argument : body.getArguments())
    if (aliases.contains(argument))
      for (Operation *user : findUsersIn(&body, argument))
        last = last && user->isBeforeInBlock(last) ? last : user;
  if (last == body.getTerminator())
    return emitError(alloc.getLoc(),
                     "a temporary must not outlive its loop's next iteration");
  OpBuilder b(&body, last ? std::next(last->getIterator()) : body.begin());
  memref::DeallocOp::create(b, alloc.getLoc(), previous);
  return success();
}

/// Makes a branch or a loop carry `temporary`, which one of its regions yields
/// an alias of, and returns the new result. The existing result cannot be
/// freed, because it may be another buffer. Where the region has not run, an
/// empty temporary stands in.
static FailureOr<Value> passOutward(Operation *op, Value temporary,
                                    memref::AllocOp alloc) {
  auto own = cast<MemRefType>(temporary.getType());
  auto type =
      own.clone(SmallVector<int64_t>(own.getRank(), ShapedType::kDynamic));
  ImplicitLocOpBuilder b(temporary.getLoc(), op);
  auto allocateEmpty = [&]() -> Value {
    return memref::AllocOp::create(
        b, type,
        SmallVector<Value>(own.getRank(),
                           arith::ConstantIndexOp::create(b, 0)));
  };
  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  state.addTypes(type);
  bool isLoop = !isa<scf::IfOp>(op);
  if (isLoop)
    state.addOperands(allocateEmpty());
  for (Region &region : op->getRegions()) {
    Value given = isLoop ? region.addArgument(type, b.getLoc()) : Value();
    Operation *yield = region.front().getTerminator();
    b.setInsertionPoint(yield);
    if (&region == temporary.getParentRegion()) {
      if (isLoop && failed(freePrevious(region.front(), given, alloc)))
        return failure();
      given = b.createOrFold<memref::CastOp>(type, temporary);
    }
    yield->insertOperands(yield->getNumOperands(),
                          given ? given : allocateEmpty());
  }
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *wider = OpBuilder(op).create(state);
  op->replaceAllUsesWith(wider->getResults().drop_back());
  op->erase();
  return Value(wider->getResults().back());
}

/// Passes `alloc` out of each region that it outlives. Returns the value that
/// holds it in the block where its lifetime ends.
static FailureOr<Value> passOutOfRegions(memref::AllocOp alloc) {
  FailureOr<Value> temporary = Value(alloc);
  while (succeeded(temporary)) {
    SmallVector<Operation *> users =
        findUsersIn(temporary->getParentBlock(), alloc);
    if (users.empty() || !users.back()->hasTrait<OpTrait::IsTerminator>())
      break;
    Operation *parent = users.back()->getParentOp();
    if (!isControlFlow(parent))
      return emitRefusal(parent) << "with a temporary that leaves it";
    temporary = passOutward(parent, *temporary, alloc);
  }
  return temporary;
}

static LogicalResult planTemporaries(MutableArrayRef<memref::AllocOp> allocs) {
  // A later temporary may rebuild the op whose result is an earlier one, so
  // each is tracked through the operand of its `dealloc`.
  SmallVector<memref::DeallocOp> deallocs;
  OpBuilder b(allocs[0]->getContext());
  for (memref::AllocOp alloc : allocs) {
    FailureOr<Value> temporary = passOutOfRegions(alloc);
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
    // In a loop, ops before the allocation use that of the previous iteration.
    llvm::erase_if(users, [&, alloc = alloc](Operation *user) {
      return user->isBeforeInBlock(alloc);
    });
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
  deferViews(function);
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
