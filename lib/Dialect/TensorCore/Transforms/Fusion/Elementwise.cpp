//===- Elementwise.cpp - linalg ops into each other -----------------------===//

#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Normalize/Simplify.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Whether `loop` occurs in an index such as `pixel + tap`. Such a loop must
/// not be dropped: without the pixel, the tap loop would take its size from the
/// image.
static bool isInCompoundIndex(linalg::GenericOp op, unsigned loop) {
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr index : map.getResults())
      if (isa<AffineBinaryOpExpr>(index) && index.isFunctionOfDim(loop))
        return true;
  return false;
}

/// Drops dimensions of size 1. Front ends keep a reduced dimension with that
/// size, and reshape around it. Without it, the ops of a softmax or a norm all
/// have the same loops.
static void dropUnitDims(Operation *function) {
  linalg::ControlDropUnitDims options;
  options.controlFn = [](Operation *op) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    // A reshape would keep a contraction from absorbing the copy as a view.
    if (!generic || !generic.hasPureTensorSemantics() ||
        (isCopy(op) &&
         (op->getOperand(0).getDefiningOp<ContractionOp>() ||
          llvm::any_of(op->getUsers(), llvm::IsaPred<ContractionOp>))))
      return SmallVector<unsigned>();
    return llvm::filter_to_vector(
        llvm::seq(generic.getNumLoops()),
        [&](unsigned loop) { return !isInCompoundIndex(generic, loop); });
  };
  RewritePatternSet patterns(function->getContext());
  linalg::populateFoldUnitExtentDimsPatterns(patterns, options);
  simplify(function, choosePatterns(std::move(patterns), {"DropUnitDims"}));
}

static bool isWorthFusing(OpOperand *use) {
  auto producer = use->get().getDefiningOp<linalg::GenericOp>();
  auto consumer = cast<linalg::GenericOp>(use->getOwner());
  if (producer->getBlock() != consumer->getBlock() ||
      !isElementwise(producer.getOperation()))
    return false;
  // Any other producer would be computed more than once, or exceed the limits.
  return isCheap(producer) ||
         (producer->hasOneUse() &&
          consumer.getMatchingIndexingMap(use).isPermutation() &&
          size_t(producer.getNumDpsInputs() + consumer.getNumDpsInputs()) <=
              kMaxInputs + 1 &&
          producer.getBlock()->getOperations().size() +
                  consumer.getBlock()->getOperations().size() <=
              kMaxScalarOps);
}

/// Fuses a producer into `op`. Unlike MLIR's pattern, this erases a producer
/// that holds a `cf.assert`, since the fused op makes the same check on every
/// element.
static LogicalResult fuseProducerInto(linalg::GenericOp op,
                                      PatternRewriter &rewriter) {
  for (OpOperand *use : op.getDpsInputOperands()) {
    if (!linalg::areElementwiseOpsFusable(use) || !isWorthFusing(use))
      continue;
    Operation *producer = use->get().getDefiningOp();
    auto fused = linalg::fuseElementwiseOps(rewriter, use);
    if (failed(fused))
      continue;
    rewriter.replaceOp(op,
                       llvm::map_to_vector(op.getResults(), [&](Value result) {
                         return fused->replacements.at(result);
                       }));
    if (producer->use_empty())
      rewriter.eraseOp(producer);
    return success();
  }
  return failure();
}

/// Drops unused operands and results. An op that remains only for its
/// assertions keeps its results.
static LogicalResult dropUnusedOperands(linalg::GenericOp op,
                                        PatternRewriter &rewriter) {
  auto slimmer = linalg::deduplicateOperandsAndRemoveDeadResults(
      rewriter, op, /*removeOutputs=*/!op->use_empty());
  return success(succeeded(slimmer) && *slimmer != op);
}

/// Replaces an `outs` that `op` overwrites with an empty tensor, so that it
/// need not be computed. An op with a reduction loop is excluded, because that
/// loop may be empty.
static LogicalResult dropOverwritten(linalg::GenericOp op,
                                     PatternRewriter &rewriter) {
  for (OpOperand &init : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    if (!isa<RankedTensorType>(init.get().getType()) ||
        init.get().getDefiningOp<tensor::EmptyOp>() ||
        op.payloadUsesValueFromOperand(&init) ||
        !map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        getUnusedDimsBitVector(map).any())
      continue;
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value empty = allocateLike(b, init.get(), getSizes(b, init.get()),
                               getElementTypeOrSelf(init.get()));
    empty = b.createOrFold<tensor::CastOp>(init.get().getType(), empty);
    rewriter.modifyOpInPlace(op, [&] { init.set(empty); });
    return success();
  }
  return failure();
}

/// Whether `use` is into or out of a reshape between two ops that would fuse.
static bool isBetweenLinalgOps(OpOperand *use) {
  Operation *reshape = isa<linalg::LinalgOp>(use->getOwner())
                           ? use->get().getDefiningOp()
                           : use->getOwner();
  Value source = reshape->getOperand(0);
  return isElementwise(source.getDefiningOp()) &&
         !source.getDefiningOp<linalg::FillOp>() && source.hasOneUse() &&
         reshape->hasOneUse() && isElementwise(*reshape->user_begin());
}

/// Gives `op` its own copy of each empty tensor or fill that it writes. Ops
/// that shared one would share a buffer, or copy it.
static void separateDestinations(linalg::LinalgOp op) {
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
}

void fusion::fuseElementwise(Operation *function) {
  function->walk([](linalg::LinalgOp op) {
    if (op.hasPureTensorSemantics() && !isa<linalg::FillOp>(op))
      generalize(op);
  });
  dropUnitDims(function);

  RewritePatternSet offered(function->getContext());
  linalg::populateElementwiseOpsFusionPatterns(offered, isWorthFusing);
  linalg::populateFoldReshapeOpsByExpansionPatterns(offered,
                                                    isBetweenLinalgOps);
  RewritePatternSet patterns = choosePatterns(
      std::move(offered),
      {"FoldDuplicateInputBbArgs", "FoldFillWithGenericOp",
       "FoldReshapeWithGenericOpByExpansion", "FoldScalarOrSplatConstant",
       "FoldWithProducerReshapeOpByExpansion", "RemoveUnusedCycleInGenericOp"});
  patterns.add(fuseProducerInto).add(dropUnusedOperands).add(dropOverwritten);
  simplify(function, std::move(patterns));
  // Moving a reshape past a `linalg.index` leaves `affine.apply` ops.
  expandAffineIndices(function);
  function->walk(separateDestinations);
}
