//===- Patterns.cpp - Rewrites that keep the normal form ------------------===//
//
// Folding makes sizes static, so it can reveal at any time that a tensor is
// empty, or that a dynamic size is a constant.
//
//===----------------------------------------------------------------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/Linalg.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Normalize/Simplify.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;

static bool isEmpty(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && llvm::is_contained(type.getShape(), 0);
}

static void replaceWithCast(PatternRewriter &rewriter, Operation *op,
                            Value value) {
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             op->getLoc(), op->getResult(0).getType(), value));
}

//===----------------------------------------------------------------------===//
// Empty tensors
//===----------------------------------------------------------------------===//

// An empty slice may start at the end of its tensor, which MLIR's verifiers
// reject once the offset is static. These patterns therefore remove every empty
// slice.

static LogicalResult replaceEmptyConcat(tensor::ConcatOp op,
                                        PatternRewriter &rewriter) {
  ReifiedRankedShapedTypeDims shapes;
  if (!isEmpty(op.getResult()) ||
      failed(reifyResultShapes(rewriter, op, shapes)))
    return failure();
  replaceWithCast(rewriter, op,
                  tensor::EmptyOp::create(rewriter, op.getLoc(), shapes[0],
                                          op.getType().getElementType()));
  return success();
}

static LogicalResult replaceEmptySlice(tensor::ExtractSliceOp op,
                                       PatternRewriter &rewriter) {
  if (llvm::none_of(op.getMixedSizes(), isZeroInteger))
    return failure();
  replaceWithCast(rewriter, op,
                  tensor::EmptyOp::create(rewriter, op.getLoc(),
                                          op.getMixedSizes(),
                                          op.getType().getElementType()));
  return success();
}

static LogicalResult eraseEmptyInsert(tensor::InsertSliceOp op,
                                      PatternRewriter &rewriter) {
  if (llvm::none_of(op.getMixedSizes(), isZeroInteger) &&
      !isEmpty(op.getSource()) && !isEmpty(op.getDest()))
    return failure();
  rewriter.replaceOp(op, op.getDest());
  return success();
}

static LogicalResult dropEmptyParts(tensor::ConcatOp op,
                                    PatternRewriter &rewriter) {
  auto getLength = [&](Value tensor) {
    return cast<ShapedType>(tensor.getType()).getDimSize(op.getDim());
  };
  int64_t fixed = 0;
  for (Value input : op.getInputs())
    fixed += std::max<int64_t>(0, getLength(input));
  // Static parts that fill the result leave nothing to the dynamic ones.
  auto kept = llvm::filter_to_vector(op.getInputs(), [&](Value input) {
    return getLength(input) > 0 ||
           (getLength(input) != 0 && fixed != getLength(op));
  });
  if (kept.empty() || kept.size() == op.getInputs().size())
    return failure();
  replaceWithCast(
      rewriter, op,
      tensor::ConcatOp::create(rewriter, op.getLoc(), op.getDim(), kept));
  return success();
}

static LogicalResult replacePadOfEmpty(tensor::PadOp op,
                                       PatternRewriter &rewriter) {
  bool isAllPadding = isEmpty(op.getSource());
  for (auto [low, size] :
       llvm::zip_equal(op.getMixedLowPad(), op.getType().getShape()))
    isAllPadding |= ShapedType::isStatic(size) &&
                    getConstantIntValue(low).value_or(-1) >= size;
  ReifiedRankedShapedTypeDims shapes;
  if (!isAllPadding || failed(reifyResultShapes(rewriter, op, shapes)))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value empty =
      tensor::EmptyOp::create(b, shapes[0], op.getType().getElementType());
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange) {
    return inlineScalars(b, *op.getBody(),
                         getLoopIndices(b, op.getType().getRank()))[0];
  };
  replaceWithCast(rewriter, op, getOutput(buildMap(b, {}, empty, body)));
  return success();
}

namespace {
struct EraseEmptyLoops : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    if (!op.hasPureTensorSemantics() ||
        llvm::none_of(op->getOperands(), isEmpty))
      return failure();
    for (OpOperand &operand : op->getOpOperands())
      for (auto [index, size] :
           llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                     op.getShape(&operand)))
        if (size == 0 && isa<AffineDimExpr>(index)) {
          rewriter.replaceOp(op, op.getDpsInits());
          return success();
        }
    return failure();
  }
};

//===----------------------------------------------------------------------===//
// Others
//===----------------------------------------------------------------------===//

struct ForwardCopy : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    if (!op.hasPureTensorSemantics() || !isElementwise(op) ||
        !llvm::hasSingleElement(*op.getBlock()))
      return failure();
    auto element = dyn_cast<BlockArgument>(op.getBlock()->back().getOperand(0));
    if (!element || element.getOwner() != op.getBlock())
      return failure();
    OpOperand *input = op.getMatchingOpOperand(element);
    if (op.getMatchingIndexingMap(input) != op.getIndexingMapsArray().back() ||
        !tensor::CastOp::areCastCompatible(input->get().getType(),
                                           op->getResult(0).getType()))
      return failure();
    replaceWithCast(rewriter, op, input->get());
    return success();
  }
};
} // namespace

/// Makes the constant sizes of an `expand_shape` static. Fusion's patterns do
/// not converge on a reshape whose dynamic size is a constant.
static LogicalResult refineExpansion(tensor::ExpandShapeOp op,
                                     PatternRewriter &rewriter) {
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  (void)foldDynamicIndexList(sizes, /*onlyNonNegative=*/true);
  RankedTensorType type = op.getType().clone(decomposeMixedValues(sizes).first);
  auto joined = tensor::CollapseShapeOp::inferCollapsedType(
      type, op.getReassociationIndices());
  if (type == op.getType() ||
      !tensor::CastOp::areCastCompatible(type, op.getType()) ||
      !tensor::CastOp::areCastCompatible(op.getSrcType(), joined))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  replaceWithCast(rewriter, op,
                  reshape(b, op.getSrc(), op.getReassociationIndices(), sizes));
  return success();
}

/// Takes the size of a result from its destination. linalg would derive it from
/// the maps, and would give size 0 to a dimension that is indexed by 0.
static LogicalResult takeSizeOfDestination(tensor::DimOp op,
                                           PatternRewriter &rewriter) {
  auto source = op.getSource().getDefiningOp<DestinationStyleOpInterface>();
  if (!source)
    return failure();
  Value init = source.getTiedOpOperand(cast<OpResult>(op.getSource()))->get();
  rewriter.modifyOpInPlace(op, [&] { op.getSourceMutable().set(init); });
  return success();
}

/// A round trip loses nothing if the type in between is at least as wide.
static LogicalResult foldIndexRoundTrip(arith::IndexCastOp op,
                                        PatternRewriter &rewriter) {
  auto first = op.getIn().getDefiningOp<arith::IndexCastOp>();
  if (!first || first.getIn().getType() != op.getType() ||
      !(first.getType().isInteger(64) ||
        (op.getType().isInteger() &&
         op.getType().getIntOrFloatBitWidth() <= 64)))
    return failure();
  rewriter.replaceOp(op, first.getIn());
  return success();
}

static LogicalResult eraseSettledCheck(host::RequireOp op,
                                       PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

/// Stops a branch or a loop from carrying a value that never changes, or that
/// nothing uses. The bufferizer would copy such a tensor. Afterward, this finds
/// the buffers that are updated in place.
template <typename Op>
static LogicalResult dropInvariants(Op op, PatternRewriter &rewriter) {
  SmallVector<CarriedValue> all = getCarriedValues(op);
  const auto *dropped = llvm::find_if(all, [&](const CarriedValue &carried) {
    return findInvariant(carried, all) ||
           llvm::all_of(carried.receivers, std::mem_fn(&Value::use_empty));
  });
  if (dropped == all.end())
    return failure();
  if (Value invariant = findInvariant(*dropped, all))
    for (Value receiver : dropped->receivers)
      rewriter.replaceAllUsesWith(receiver, invariant);
  for (OpOperand *source : dropped->sources) {
    Operation *user = source->getOwner();
    rewriter.modifyOpInPlace(
        user, [&] { user->eraseOperand(source->getOperandNumber()); });
  }
  BitVector results(op->getNumResults());
  for (Value receiver : dropped->receivers)
    if (auto argument = dyn_cast<BlockArgument>(receiver))
      argument.getOwner()->eraseArgument(argument.getArgNumber());
    else
      results.set(cast<OpResult>(receiver).getResultNumber());
  rewriter.eraseOpResults(op, results);
  return success();
}

void tensorcore::populateNormalFormPatterns(RewritePatternSet &patterns) {
  // The higher benefit makes a pattern preempt MLIR's patterns on the same op.
  PatternBenefit first = 3;
  patterns.add(replaceEmptySlice, first);
  patterns.add(eraseEmptyInsert, first);
  patterns.add(dropEmptyParts, first);
  patterns.add(replacePadOfEmpty, first);
  patterns.add(replaceEmptyConcat, first);
  patterns.add<EraseEmptyLoops>(patterns.getContext(), first);
  patterns.add<ForwardCopy>(patterns.getContext());
  patterns.add(refineExpansion, first);
  patterns.add(takeSizeOfDestination, first);
  patterns.add(foldIndexRoundTrip);
  patterns.add(eraseSettledCheck);
  patterns.add(dropInvariants<scf::ForOp>);
  patterns.add(dropInvariants<scf::IfOp>);
  patterns.add(dropInvariants<scf::WhileOp>);
}
