//===- Chain.cpp - The ops between two GEMMs ------------------------------===//

#include "Dialect/TensorCore/Transforms/Attention/Chain.h"

#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Keeps the search of each GEMM short. No spelling comes close.
static constexpr size_t kMaxOps = 128;

static bool isLink(Operation *op) {
  return isView(op) || isa<linalg::LinalgOp, linalg::SoftmaxOp>(op);
}

static bool exponentiates(Operation *op) {
  return isa<linalg::SoftmaxOp>(op) ||
         (isa<linalg::LinalgOp>(op) &&
          !op->getRegion(0).getOps<math::ExpOp>().empty());
}

static double countElements(Extents &extents, Value array) {
  double count = 1;
  for (int64_t dim : llvm::seq(getRank(array)))
    count *= extents.get({array, dim}).estimate();
  return count;
}

static Chain followUses(GemmOp first, GemmOp second, unsigned side) {
  Chain chain{first, second, side, {}, /*isClosed=*/true};
  chain.ops.insert(first);
  for (size_t next = 0; next < chain.ops.size(); ++next)
    for (OpOperand &use : chain.ops[next]->getUses()) {
      Operation *user = use.getOwner();
      if (isLink(user) && user->getBlock() == second->getBlock() &&
          user->isBeforeInBlock(second) && chain.ops.size() < kMaxOps)
        chain.ops.insert(user);
      else if (&use != &second->getOpOperand(side) && !isa<tensor::DimOp>(user))
        chain.isClosed = false;
    }
  return chain;
}

SmallVector<Chain> fusion::findChains(Extents &extents, GemmOp second) {
  SmallVector<Chain> chains;
  for (unsigned side : {0, 1}) {
    // The way back to the scores leads through arrays of about their size. A
    // mask is smaller, or leads to no GEMM.
    Value weights = second->getOperand(side);
    double least = countElements(extents, weights) / 2;
    SetVector<Operation *> reached;
    auto reach = [&](Value array) {
      Operation *op = array.getDefiningOp();
      if (op && op->getBlock() == second->getBlock() &&
          isa<RankedTensorType>(array.getType()) && reached.size() < kMaxOps &&
          countElements(extents, array) >= least)
        reached.insert(op);
    };
    reach(weights);
    for (size_t next = 0; next < reached.size();)
      if (Operation *op = reached[next++]; isLink(op))
        llvm::for_each(op->getOperands(), reach);
    if (llvm::none_of(reached, exponentiates))
      continue;
    for (Operation *op : reached)
      if (auto first = dyn_cast<GemmOp>(op); first && op->getNumResults() == 1)
        chains.push_back(followUses(first, second, side));
  }
  return chains;
}

void Chain::erase() const {
  SmallVector<Operation *> all(ops.getArrayRef());
  llvm::sort(all,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  all.push_back(second);
  IRRewriter rewriter(second->getContext());
  for (Operation *op : llvm::reverse(all)) {
    for (Operation *user : llvm::make_early_inc_range(op->getUsers())) {
      auto dim = dyn_cast<tensor::DimOp>(user);
      if (!dim || !dim.getConstantIndex())
        continue;
      rewriter.setInsertionPoint(dim);
      FailureOr<OpFoldResult> size = reifyDimOfResult(
          rewriter, op, int(cast<OpResult>(dim.getSource()).getResultNumber()),
          int(*dim.getConstantIndex()));
      if (succeeded(size))
        rewriter.replaceOp(dim, getValueOrCreateConstantIndexOp(
                                    rewriter, dim.getLoc(), *size));
    }
    if (op->use_empty())
      op->erase();
  }
}

Type fusion::findRounding(Value array, SmallVectorImpl<linalg::LinalgOp> &ops) {
  SetVector<Type> types;
  SetVector<Operation *> found;
  for (SmallVector<Value> pending{array}; !pending.empty();)
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      auto op = dyn_cast<linalg::LinalgOp>(user);
      if (isa<tensor::DimOp>(user))
        continue;
      if (isReshape(user) ||
          isa<tensor::CastOp, tensor::ExtractSliceOp>(user) ||
          (isCopy(user) && op.isDpsInput(&use))) {
        pending.push_back(user->getResult(0));
        continue;
      }
      if (!hasFormula(op) || !op.isDpsInput(&use))
        return {};
      for (Operation *inner : op.getMatchingBlockArgument(&use).getUsers()) {
        auto narrow = dyn_cast<arith::TruncFOp>(inner);
        if (!narrow || narrow.getRoundingmode())
          return {};
        types.insert(narrow.getType());
      }
      found.insert(op);
    }
  if (!getElementTypeOrSelf(array).isF32() || types.size() != 1 ||
      !isa<Float16Type, BFloat16Type>(types[0]))
    return {};
  for (Operation *op : found)
    ops.push_back(cast<linalg::LinalgOp>(op));
  return types[0];
}
