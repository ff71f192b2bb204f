//===- ShareLaunches.cpp - One launch for several ops ---------------------===//

#include "Builder/Linalg.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Host/Transforms/Passes.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tensorcore::host {
#define GEN_PASS_DEF_SHARELAUNCHESPASS
#include "Dialect/Host/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::host

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::host;

static bool isComputation(Operation *op) {
  return op->getNumRegions() == 0 && isMemoryEffectFree(op);
}

namespace {
/// Finds whether two values are computed alike from the same values.
class Equality {
public:
  bool operator()(Value x, Value y) {
    if (x == y)
      return true;
    if (auto found = known.find({x, y}); found != known.end())
      return found->second;
    bool equal = compare(dyn_cast<OpResult>(x), dyn_cast<OpResult>(y));
    return known[{x, y}] = equal;
  }

  bool operator()(ValueRange xs, ValueRange ys) {
    return llvm::equal(xs, ys, [&](Value x, Value y) { return (*this)(x, y); });
  }

private:
  bool compare(OpResult x, OpResult y) {
    if (!x || !y || x.getResultNumber() != y.getResultNumber())
      return false;
    Operation *first = x.getOwner(), *second = y.getOwner();
    // The earlier op reports a failure that both would find.
    if (isa<ChecksOp>(first) && isa<ChecksOp>(second))
      return cast<ChecksOp>(first).getMessages() ==
             cast<ChecksOp>(second).getMessages();
    return isComputation(first) &&
           OperationEquivalence::isEquivalentTo(
               first, second, OperationEquivalence::ignoreValueEquivalence,
               /*markEquivalent=*/nullptr,
               OperationEquivalence::IgnoreLocations) &&
           (*this)(first->getOperands(), second->getOperands());
  }

  DenseMap<std::pair<Value, Value>, bool> known;
};
} // namespace

/// The ancestor of `first` whose block holds `second` too, if `first` has run
/// whenever `second` does. Otherwise null.
static Operation *findCover(Operation *first, Operation *second,
                            Equality &areEqual) {
  Operation *top = first;
  for (; !top->getBlock()->findAncestorOpInBlock(*second);
       top = top->getParentOp())
    if (!isa<scf::IfOp>(top->getParentOp()))
      return nullptr;
  if (top == top->getBlock()->findAncestorOpInBlock(*second))
    return nullptr;
  for (Operation *inner = first; inner != top; inner = inner->getParentOp()) {
    auto branch = cast<scf::IfOp>(inner->getParentOp());
    bool isTaken = false;
    for (Operation *other = second; other->getBlock() != top->getBlock();
         other = other->getParentOp())
      if (auto twin = dyn_cast<scf::IfOp>(other->getParentOp()))
        isTaken |= other->getParentRegion()->getRegionNumber() ==
                       inner->getParentRegion()->getRegionNumber() &&
                   areEqual(branch.getCondition(), twin.getCondition());
    if (!isTaken)
      return nullptr;
  }
  return top;
}

/// Whether an input of `first` may be written before `second` runs.
static bool isStale(LaunchOp first, Operation *top, Operation *second) {
  auto isWrittenBy = [&](Operation &op) {
    return mayWrite(&op, first.getInputs());
  };
  for (Operation *inner = first; inner != top; inner = inner->getParentOp())
    if (std::any_of(std::next(inner->getIterator()), inner->getBlock()->end(),
                    isWrittenBy))
      return true;
  for (; second->getBlock() != top->getBlock(); second = second->getParentOp())
    if (isa<scf::IfOp>(second->getParentOp())
            ? std::any_of(second->getBlock()->begin(), second->getIterator(),
                          isWrittenBy)
            : isWrittenBy(*second->getParentOp()))
      return true;
  return isWrittenBetween(first.getInputs(), top, second);
}

/// The ops of `branch` that compute the sizes of `alloc`, in order, if they can
/// all run before it.
static std::optional<SetVector<Operation *>> findSizeOps(Operation *alloc,
                                                         Operation *branch) {
  BackwardSliceOptions options(
      [&](Operation *op) { return branch->isProperAncestor(op); });
  options.omitBlockArguments = true;
  SetVector<Operation *> slice;
  (void)getBackwardSlice(alloc, &slice, options);
  if (!llvm::all_of(slice, [](Operation *op) {
        return isComputation(op) && isSpeculatable(op);
      }))
    return std::nullopt;
  return slice;
}

/// Moves `alloc` out to `block`. It is empty where its branches are not taken.
static bool hoist(memref::AllocOp alloc, Block *block) {
  while (!alloc->getBlock()->findAncestorOpInBlock(block->front())) {
    auto branch = cast<scf::IfOp>(alloc->getParentOp());
    std::optional<SetVector<Operation *>> sizeOps = findSizeOps(alloc, branch);
    if (!sizeOps)
      return false;
    for (Operation *op : *sizeOps)
      op->moveBefore(branch);
    ImplicitLocOpBuilder b(alloc.getLoc(), branch);
    Int isTaken = Int(b, branch.getCondition()) ==
                  int64_t(alloc->getParentRegion() == &branch.getThenRegion());
    for (OpOperand &size : alloc.getDynamicSizesMutable())
      size.set(arith::SelectOp::create(b, isTaken, size.get(),
                                       arith::ConstantIndexOp::create(b, 0)));
    alloc->moveBefore(branch);
  }
  return true;
}

static bool tryToShare(LaunchOp first, LaunchOp second, Equality &areEqual) {
  auto getAlloc = [](Value output) {
    return output.getDefiningOp<memref::AllocOp>();
  };
  if (!areEqual(first.getBlocks(), second.getBlocks()) ||
      !areEqual(first.getInputs(), second.getInputs()) ||
      !llvm::equal(
          first.getOutputs(), second.getOutputs(), [&](Value x, Value y) {
            return getAlloc(x) && getAlloc(y) && x.getType() == y.getType();
          }))
    return false;
  Operation *top = findCover(first, second, areEqual);
  if (!top || isStale(first, top, second))
    return false;
  for (Value output : first.getOutputs())
    if (!hoist(getAlloc(output), top->getBlock()))
      return false;
  SmallVector<Value> outputs = second.getOutputs();
  second.erase();
  for (auto [own, shared] : llvm::zip_equal(outputs, first.getOutputs())) {
    own.replaceAllUsesWith(shared);
    getAlloc(own).erase();
  }
  return true;
}

namespace {
struct ShareLaunches : host::impl::ShareLaunchesPassBase<ShareLaunches> {
  void runOnOperation() override {
    DenseMap<Attribute, SmallVector<LaunchOp>> kept;
    for (LaunchOp launch : collectHostOps<LaunchOp>(
             getOperation(), [](LaunchOp op) { return op.getReusable(); })) {
      // Each comparison starts afresh, as sharing erases values.
      SmallVector<LaunchOp> &earlier = kept[launch.getKernel()];
      auto shares = [&](LaunchOp first) {
        Equality areEqual;
        return tryToShare(first, launch, areEqual);
      };
      // A model has few masks, and the limit keeps the time linear.
      constexpr size_t kRecent = 16;
      if (llvm::none_of(ArrayRef(earlier).take_back(kRecent), shares))
        earlier.push_back(launch);
    }
  }
};
} // namespace
