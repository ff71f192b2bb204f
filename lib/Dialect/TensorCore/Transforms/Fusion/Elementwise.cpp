//===- Elementwise.cpp - linalg ops into each other -----------------------===//

#include "Fusion.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static void apply(Operation *function, RewritePatternSet patterns) {
  MLIRContext *context = function->getContext();
  tensor::CollapseShapeOp::getCanonicalizationPatterns(patterns, context);
  tensor::ExpandShapeOp::getCanonicalizationPatterns(patterns, context);
  tensor::EmptyOp::getCanonicalizationPatterns(patterns, context);
  tensor::DimOp::getCanonicalizationPatterns(patterns, context);
  linalg::FillOp::getCanonicalizationPatterns(patterns, context);
  tensor::populateFoldTensorEmptyPatterns(patterns);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  (void)applyPatternsGreedily(function, std::move(patterns),
                              GreedyRewriteConfig().setUseTopDownTraversal());
}

/// Such a loop must stay. Without its pixel, a window's tap would take its size
/// from the image.
static bool isInCompoundIndex(linalg::GenericOp op, unsigned loop) {
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr index : map.getResults())
      if (isa<AffineBinaryOpExpr>(index) && index.isFunctionOfDim(loop))
        return true;
  return false;
}

/// Front ends keep a reduced dimension with a size of 1, and reshape to and
/// fro. Without it, the ops of a softmax or a norm all have the same loops.
static void dropUnitDims(Operation *function) {
  linalg::ControlDropUnitDims options;
  options.controlFn = [](Operation *op) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    // A reshape would keep a copy from folding into a contraction.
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
  apply(function, std::move(patterns));
}

static bool isWorthFusing(OpOperand *use) {
  auto producer = use->get().getDefiningOp<linalg::GenericOp>();
  auto consumer = cast<linalg::GenericOp>(use->getOwner());
  if (!producer)
    return true;
  if (producer->getBlock() != consumer->getBlock() ||
      !isElementwise(producer.getOperation()))
    return false;
  // Anything else would be computed more than once.
  return isCheap(producer) ||
         (producer->hasOneUse() &&
          consumer.getMatchingIndexingMap(use).isPermutation() &&
          size_t(producer.getNumDpsInputs() + consumer.getNumDpsInputs()) <=
              kMaxInputs + 1 &&
          producer.getBlock()->getOperations().size() +
                  consumer.getBlock()->getOperations().size() <=
              kMaxScalarOps);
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

/// Ops that share an empty tensor or a fill would share a buffer, or copy it.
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

static void generalize(linalg::LinalgOp op) {
  IRRewriter rewriter(op);
  if (op.hasPureTensorSemantics() && !isa<linalg::FillOp>(op))
    (void)linalg::generalizeNamedOp(rewriter, op);
}

void fusion::fuseElementwise(Operation *function) {
  function->walk(generalize);
  dropUnitDims(function);

  RewritePatternSet patterns(function->getContext());
  linalg::populateElementwiseOpsFusionPatterns(patterns, isWorthFusing);
  linalg::populateFoldReshapeOpsByExpansionPatterns(patterns,
                                                    isBetweenLinalgOps);
  apply(function, std::move(patterns));
  // Moving a reshape past a `linalg.index` leaves these.
  expandAffineIndices(function);
  function->walk(separateDestinations);
}
