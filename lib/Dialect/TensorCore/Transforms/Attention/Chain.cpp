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

SetVector<Operation *> fusion::findDependentLinks(GemmOp first) {
  SetVector<Operation *> links;
  links.insert(first);
  for (size_t next = 0; next < links.size(); ++next)
    for (Operation *user : links[next]->getUsers())
      if (isLink(user) && user->getBlock() == first->getBlock() &&
          links.size() < 2 * kMaxOps)
        links.insert(user);
  return links;
}

/// The only element of `source` that `element` is computed from, not counting
/// those that reach it through a reduction.
static std::optional<Access> findSource(Formula &formula, const Access &element,
                                        Value source) {
  SetVector<const Node *> reached;
  reached.insert(formula.read(element));
  Nodes reads;
  for (size_t next = 0; next < reached.size(); ++next) {
    const Node *node = reached[next];
    reached.insert_range(node->operands);
    if (!node->access.array)
      continue;
    if (node->access.array == source)
      reads.push_back(node);
    if (auto softmax = node->access.array.getDefiningOp<linalg::SoftmaxOp>())
      reached.insert(formula.read({softmax.getInput(), node->access.at}));
  }
  return reads.size() == 1 ? std::optional(reads[0]->access) : std::nullopt;
}

std::optional<Access>
fusion::findCounterpart(Formula &formula, const SetVector<Operation *> &links,
                        Value array, const Access &product) {
  if (!isIndexable(array.getType()))
    return std::nullopt;
  // A formula only leads backward. So `array` gets loops of its own, and each
  // of them turns out to be a digit of one of the product's coordinates.
  Formula backward(formula.extents,
                   [&](Operation *op) { return links.contains(op); });
  Access element{array, backward.addLoops(array)};
  std::optional<Access> source = findSource(backward, element, product.array);
  if (!source)
    return std::nullopt;
  DenseMap<unsigned, Linear> digits;
  for (auto [own, whole] : llvm::zip_equal(source->at, product.at)) {
    if (!backward.loops.covers(own.index, whole.size))
      return std::nullopt;
    Linear rest = whole.index;
    for (const Term &term : backward.loops.resolve(own.index).terms) {
      auto parts = formula.loops.divide(rest, term.step);
      if (!parts || !digits.try_emplace(term.loop, parts->first).second)
        return std::nullopt;
      rest = parts->second;
    }
  }
  for (Coordinate &coordinate : element.at) {
    Linear index;
    for (const Term &term : backward.loops.resolve(coordinate.index).terms) {
      if (!digits.contains(term.loop))
        return std::nullopt;
      index = index + digits[term.loop] * term.step;
    }
    coordinate.index = index;
  }
  return element;
}

void fusion::eraseUnused(Operation *function,
                         const DenseSet<Operation *> &replaced) {
  SmallVector<Operation *> all;
  function->walk([&](Operation *op) {
    if (replaced.contains(op))
      all.push_back(op);
  });
  IRRewriter rewriter(function->getContext());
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

Type fusion::findRounding(Value array, SmallVectorImpl<linalg::LinalgOp> &ops,
                          function_ref<bool(Operation *)> passes) {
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
          ((isCopy(user) || (passes && passes(user))) && op.isDpsInput(&use))) {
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
