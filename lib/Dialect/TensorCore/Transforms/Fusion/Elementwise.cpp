//===- Elementwise.cpp - linalg ops into each other -----------------------===//
//
// A walk from the last op to the first decides which ops their readers compute,
// so each op meets its readers after they have fused. A walk from the first op
// to the last then rewrites the ops that remain.
//
//===----------------------------------------------------------------------===//

#include "Builder/DeferViews.h"
#include "Dialect/TensorCore/Transforms/Formula/Cost.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Normalize/Simplify.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// A SIMT kernel has the registers to read more arrays than an epilogue does.
static constexpr int64_t kMaxReads = 2 * kMaxInputs;

bool fusion::mayWriteBuffer(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return WalkResult(
            success(isa<bufferization::ToTensorOp>(inner) ||
                    isMemoryEffectFree(inner) ||
                    llvm::none_of(inner->getOperandTypes(),
                                  llvm::IsaPred<BaseMemRefType>)));
      })
      .wasInterrupted();
}

bool fusion::mayWriteBetween(Operation *first, Operation *last) {
  return std::any_of(first->getIterator(), last->getIterator(),
                     [](Operation &op) { return mayWriteBuffer(&op); });
}

static bool isRewritten(Operation *op) {
  return !isa<linalg::FillOp>(op) && hasFormula(dyn_cast<linalg::LinalgOp>(op));
}

/// Lists the blocks of host code, each before the blocks in it.
static SmallVector<Block *> listBlocks(Operation *function) {
  SmallVector<Block *> blocks;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != function && !isa<RegionBranchOpInterface>(op))
      return WalkResult::skip();
    for (Region &region : op->getRegions())
      llvm::append_range(blocks, llvm::make_pointer_range(region));
    return WalkResult::advance();
  });
  return blocks;
}

namespace {
/// Rewrites the linalg ops of one block.
class Sweep {
public:
  Sweep(Extents &extents, Block &block) : extents(extents), block(block) {
    Operation *barrier = nullptr;
    for (Operation &op : block) {
      if (mayWriteBuffer(&op))
        barrier = &op;
      barriers[&op] = barrier;
    }
  }

  /// The formula of `reader`, which computes the ops for which `inlines` holds.
  /// No read moves into a loop, or past a write.
  std::unique_ptr<OpFormula> makeFormula(Operation *reader,
                                         Formula::Policy inlines) const {
    return std::make_unique<OpFormula>(
        extents, cast<linalg::LinalgOp>(reader),
        [inlines = std::move(inlines), block = &block,
         barrier = barriers.lookup(reader)](Operation *op) {
          return op->getBlock() == block &&
                 (!barrier || barrier->isBeforeInBlock(op)) &&
                 (isCopy(op) || inlines(op));
        });
  }

  /// Rewrites each op to which `getOrder` gives an order.
  void rewrite(const Formula::Policy &inlines,
               function_ref<std::optional<MemoryOrder>(Operation *)> getOrder) {
    SetVector<Operation *> checked;
    for (Operation &op : llvm::make_early_inc_range(block)) {
      std::optional<MemoryOrder> order =
          isRewritten(&op) ? getOrder(&op) : std::nullopt;
      if (!order)
        continue;
      std::unique_ptr<OpFormula> formula = makeFormula(&op, inlines);
      checked.insert_range(formula->inlined);
      formula->rewrite(*order);
    }
    // An op's assertions live on in the ops that compute it.
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if ((isView(&op) || isa<linalg::LinalgOp>(op)) && op.use_empty() &&
          (checked.contains(&op) || wouldOpBeTriviallyDead(&op)))
        op.erase();
  }

  Extents &extents;
  Block &block;

private:
  /// For each op, the last op up to it that may write a buffer.
  DenseMap<Operation *, Operation *> barriers;
};

/// Decides which ops are computed by their readers, and which store a result.
class Planner {
public:
  Planner(const Sweep &sweep, const CostModel &model)
      : sweep(sweep), model(model) {
    for (Operation &op : llvm::reverse(sweep.block))
      visit(&op);
  }

  Formula::Policy getPolicy() const {
    return [this](Operation *op) { return computed.contains(op); };
  }

  /// The order in which `op` stores its results, if it does. It is then
  /// rewritten and erased, so this forgets it: a new op may get its address.
  std::optional<MemoryOrder> takeOrder(Operation *op) {
    if (!orders.contains(op))
      return std::nullopt;
    computed.erase(op);
    return orders.at(op);
  }

private:
  /// What the ops that are no formulas need of a tensor.
  enum class Demand : uint8_t { None, AnyOrder, RowMajor };

  void visit(Operation *op) {
    Demand wanted = Demand::None;
    SetVector<Operation *> own;
    for (Value result : op->getResults()) {
      wanted = std::max(wanted, demands.lookup(result));
      own.insert_range(readers.lookup(result));
    }
    bool isStored = wanted != Demand::None;
    if (!own.empty() && tryInlining(op, own.getArrayRef(), isStored) &&
        !isStored)
      return;
    if (isa<tensor::DimOp>(op) ||
        (!isStored && own.empty() && wouldOpBeTriviallyDead(op) &&
         llvm::all_of(op->getResultTypes(), llvm::IsaPred<TensorType>)))
      return;

    if (isRewritten(op)) {
      orders[op] = wanted == Demand::RowMajor ? MemoryOrder()
                   : own.empty()              ? MemoryOrder{true}
                                              : chooseOrder(op, own.front());
      return record(sweep.makeFormula(op, getPolicy()));
    }
    // An attention takes any strides, so a transpose before it is free.
    bool takesStrides = isa<AttentionLikeOp>(op) ||
                        (isReshape(op) && wanted == Demand::AnyOrder);
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        demand(operand, takesStrides ? Demand::AnyOrder : Demand::RowMajor);
    });
  }

  /// A table that `reader` broadcasts is stored in the order in which it reads.
  MemoryOrder chooseOrder(Operation *op, Operation *reader) {
    std::unique_ptr<OpFormula> formula = sweep.makeFormula(reader, getPolicy());
    Nodes nodes = formula->getLiveNodes();
    const auto *read = llvm::find_if(nodes, [&](const Node *node) {
      return node->access.array == op->getResult(0);
    });
    Group order = formula->getOrder(orders[reader]);
    if (read == nodes.end() || !isElementwise(op) ||
        formula->loops.getSize(getLoops(formula->loops, (*read)->access))
                    .estimate() *
                kMaxRepeats >=
            formula->loops.getSize(order).estimate())
      return {/*followsInput=*/true};
    SmallVector<Group> dims = formula->getDims((*read)->access.at);
    auto findPlace = [&](int64_t dim) {
      return dims[dim].empty() ? order.begin()
                               : llvm::find(order, dims[dim].back());
    };
    MemoryOrder stored{false, llvm::to_vector(llvm::seq(llvm::size(dims)))};
    llvm::sort(stored.dims, [&](int64_t x, int64_t y) {
      return std::pair(findPlace(x), x) < std::pair(findPlace(y), y);
    });
    return stored;
  }

  void demand(Value array, Demand wanted) {
    demands[array] = std::max(demands[array], wanted);
  }

  void record(std::unique_ptr<OpFormula> formula) {
    for (const Node *node : formula->getLiveNodes())
      if (node->kind == Node::Read)
        readers[node->access.array].insert(formula->op);
      else if (node->kind == Node::Captured)
        demand(node->value, Demand::RowMajor);
    if (formula->needsInits())
      for (Value init : formula->op.getDpsInits())
        demand(init, Demand::RowMajor);
    times[formula->op] = model.estimate(*formula);
  }

  /// Makes all `users` compute `op`, if that is faster than storing it. If
  /// `isStored`, other ops need its result in any case.
  bool tryInlining(Operation *op, ArrayRef<Operation *> users, bool isStored) {
    double saved;
    if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
      if (isStored ||
          !model.keepsPartsClose(concat.getType(), int64_t(concat.getDim()),
                                 llvm::size(concat.getInputs())))
        return false;
      saved = model.estimate(sweep.extents, concat);
    } else {
      if (!isElementwise(op) || !isRewritten(op))
        return false;
      std::unique_ptr<OpFormula> alone = sweep.makeFormula(op, getPolicy());
      // The ops of a norm share a kernel later, in which nothing is repeated.
      if ((isStored || users.size() > 1) && !isWorthRepeating(*alone))
        return false;
      saved = isStored ? 0 : model.estimate(*alone);
    }

    computed.insert(op);
    SmallVector<std::unique_ptr<OpFormula>> fused;
    bool fits = llvm::all_of(users, [&](Operation *user) {
      OpFormula &formula =
          *fused.emplace_back(sweep.makeFormula(user, getPolicy()));
      saved += times[user] - model.estimate(formula);
      Nodes nodes = formula.getLiveNodes();
      auto reads = llvm::make_filter_range(
          nodes, [](const Node *node) { return node->kind == Node::Read; });
      return nodes.size() <= kMaxScalarOps + kMaxReads &&
             llvm::range_size(reads) <= kMaxReads &&
             llvm::none_of(reads, [&](const Node *node) {
               return node->access.array.getDefiningOp() == op;
             });
    });
    if (!fits || saved <= 0) {
      computed.erase(op);
      return false;
    }
    for (std::unique_ptr<OpFormula> &formula : fused)
      record(std::move(formula));
    return true;
  }

  const Sweep &sweep;
  const CostModel &model;
  DenseSet<Operation *> computed;
  DenseMap<Operation *, MemoryOrder> orders;
  DenseMap<Operation *, double> times;
  /// The ops whose formulas read a tensor.
  DenseMap<Value, SetVector<Operation *>> readers;
  DenseMap<Value, Demand> demands;
};
} // namespace

/// Drops the results that nothing uses. An op that remains only for its
/// assertions keeps them.
static LogicalResult dropUnusedOperands(linalg::GenericOp op,
                                        PatternRewriter &rewriter) {
  auto slimmer = linalg::deduplicateOperandsAndRemoveDeadResults(
      rewriter, op, /*removeOutputs=*/!op->use_empty());
  return success(succeeded(slimmer) && *slimmer != op);
}

/// Runs `step` on each block, and then folds the views that it made and shares
/// the ops that are equal.
static void sweepBlocks(Operation *function, function_ref<void(Sweep &)> step) {
  Extents extents(function);
  for (Block *block : listBlocks(function)) {
    Sweep sweep(extents, *block);
    step(sweep);
  }
  RewritePatternSet offered(function->getContext());
  linalg::populateEraseUnusedOperandsAndResultsPatterns(offered);
  RewritePatternSet patterns =
      choosePatterns(std::move(offered), {"RemoveUnusedCycleInGenericOp"});
  patterns.add(dropUnusedOperands);
  simplify(function, std::move(patterns));
  IRRewriter rewriter(function);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  deferViews(function);
}

/// Whether `op` widens its input, or counts as `arange` does.
static bool isFree(Operation *operation) {
  auto op = dyn_cast<linalg::LinalgOp>(operation);
  constexpr size_t kMaxCountingOps = 8;
  return op && (isCheap(op) ||
                (op.getNumDpsInputs() == 0 &&
                 op.getBlock()->getOperations().size() <= kMaxCountingOps &&
                 llvm::all_of(op.getBlock()->without_terminator(),
                              llvm::IsaPred<arith::AddIOp, arith::ConstantOp,
                                            arith::IndexCastOp, arith::MulIOp,
                                            arith::SubIOp, linalg::IndexOp>)));
}

void fusion::sinkViews(Operation *function) {
  sweepBlocks(function, [](Sweep &sweep) {
    sweep.rewrite(
        isFree, [](Operation *) { return MemoryOrder{/*followsInput=*/true}; });
  });
}

void fusion::fuseElementwise(Operation *function, bool batchInvariant) {
  CostModel model(getTarget(function).card, batchInvariant);
  sweepBlocks(function, [&](Sweep &sweep) {
    Planner plan(sweep, model);
    sweep.rewrite(plan.getPolicy(),
                  [&](Operation *op) { return plan.takeOrder(op); });
  });
}

void fusion::separateDestinations(Operation *function) {
  function->walk([](DestinationStyleOpInterface op) {
    OpBuilder b(op);
    for (OpOperand &init : op.getDpsInitsMutable()) {
      auto fill = init.get().getDefiningOp<linalg::FillOp>();
      auto empty = (fill ? fill.getDpsInits()[0] : init.get())
                       .getDefiningOp<tensor::EmptyOp>();
      if (!empty)
        continue;
      Value own = b.clone(*empty)->getResult(0);
      if (fill)
        own = getOutput(
            linalg::FillOp::create(b, fill.getLoc(), fill.getInputs(), own));
      Operation *shared = init.get().getDefiningOp();
      init.set(own);
      eraseIfDead(shared);
    }
  });
}
