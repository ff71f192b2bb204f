//===- Labels.cpp - Ops that pick one element of each row -----------------===//
//
// A cross-entropy takes the log-probability of each row's label, and its
// gradient sums a row that is zero but for the label. As they are spelled, the
// first stores every log-probability, and the second visits every class.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Combiner.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/Transforms/Formula/Emit.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// The product of `sizes`, where a dynamic one is taken to be large.
static double estimateCount(ArrayRef<int64_t> sizes) {
  double count = 1;
  for (int64_t size : sizes)
    count *= ShapedType::isDynamic(size) ? 1024 : double(size);
  return count;
}

/// The indices in the source of `collapse` of its element `at`. An index that
/// is out of range gives one that is too.
static SmallVector<Value> expandIndices(ImplicitLocOpBuilder &b,
                                        tensor::CollapseShapeOp collapse,
                                        ValueRange at) {
  SmallVector<Value> indices(getRank(collapse.getSrc()));
  for (auto [dims, index] :
       llvm::zip_equal(collapse.getReassociationIndices(), at)) {
    Int rest = Int::fromIndex(b, index);
    for (int64_t dim : llvm::reverse(llvm::drop_begin(dims))) {
      int64_t size = getShape(collapse.getSrc())[dim];
      indices[dim] = (rest % size).toIndex();
      rest = rest / size;
    }
    indices[dims.front()] = rest.toIndex();
  }
  return indices;
}

/// Whether a gather in `reader` may compute the elements of `op` that it takes.
static bool isWorthGathering(linalg::LinalgOp op, linalg::LinalgOp reader) {
  if (!isScalarMap(op) || !hasFormula(op) || mayFail(op) ||
      op->getBlock() != reader->getBlock() || mayWriteBetween(op, reader))
    return false;
  auto getMap = [&](OpOperand *input) { return getInputMap(op, input); };
  SmallVector<OpOperand *> inputs = op.getDpsInputOperands();
  // The read of an input as large as the result checks the gather's indices.
  return estimateCount(reader.getStaticLoopRanges()) * kMaxRepeats <
             estimateCount(op.getStaticLoopRanges()) &&
         llvm::all_of(
             inputs,
             [&](OpOperand *input) {
               return isa<TensorType>(input->get().getType()) &&
                      getMap(input).isProjectedPermutation();
             }) &&
         llvm::any_of(
             inputs,
             [&](OpOperand *input) {
               return getMap(input).isPermutation() &&
                      op.payloadUsesValueFromOperand(input);
             });
}

/// Computes the element that `gather` takes, from gathers of its op's inputs.
static bool gatherFromInputs(tensor::ExtractOp gather) {
  auto reader = dyn_cast<linalg::LinalgOp>(gather->getParentOp());
  Value array = gather.getTensor();
  auto collapse = array.getDefiningOp<tensor::CollapseShapeOp>();
  if (collapse && getRank(array) > 0 &&
      llvm::all_of(collapse.getReassociationIndices(), [&](auto dims) {
        return llvm::all_of(llvm::drop_begin(dims), [&](int64_t dim) {
          return getShape(collapse.getSrc())[dim] > 0;
        });
      }))
    array = collapse.getSrc();
  auto op = array.getDefiningOp<linalg::LinalgOp>();
  if (!reader || !op || !isWorthGathering(op, reader))
    return false;

  ImplicitLocOpBuilder b(gather.getLoc(), gather);
  SmallVector<Value> at = collapse
                              ? expandIndices(b, collapse, gather.getIndices())
                              : SmallVector<Value>(gather.getIndices());
  IRMapping values;
  for (OpOperand *input : op.getDpsInputOperands())
    values.map(
        op.getMatchingBlockArgument(input),
        readElement(b, input->get(),
                    applyPermutationMap<Value>(getInputMap(op, input), at)));
  gather.replaceAllUsesWith(cloneComputation(
      b, op.getBlock(), op.getBlock()->back().getOperand(0), values));
  gather.erase();
  return true;
}

/// The comparison `index == label` through which alone the terms of `op` depend
/// on its one reduction loop, or null. `label` is set to its other side.
static arith::CmpIOp findLabelTest(linalg::LinalgOp op, unsigned loop,
                                   Value &label) {
  auto indices = llvm::to_vector(op.getBlock()->getOps<linalg::IndexOp>());
  if (indices.size() != 1 || indices[0].getDim() != loop ||
      llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
        return op.payloadUsesValueFromOperand(input) &&
               op.getMatchingIndexingMap(input).isFunctionOfDim(loop);
      }))
    return nullptr;
  Value index = indices[0];
  if (index.hasOneUse() && isa<arith::IndexCastOp>(*index.user_begin()))
    index = index.user_begin()->getResult(0);
  auto test = index.hasOneUse() ? dyn_cast<arith::CmpIOp>(*index.user_begin())
                                : nullptr;
  // A narrower index could wrap, and so meet the label again.
  if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
      (!index.getType().isIndex() &&
       index.getType().getIntOrFloatBitWidth() < 32))
    return nullptr;
  label = test.getLhs() == index ? test.getRhs() : test.getLhs();
  return test;
}

/// Rewrites a sum whose terms are equal, but for one at most, as a product.
static bool sumAtLabel(linalg::LinalgOp op) {
  if (!hasFormula(op) || mayFail(op) || op.getNumReductionLoops() != 1 ||
      op.getNumDpsInits() != 1)
    return false;
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  int64_t count = op.getStaticLoopRanges()[reduced[0]];
  SmallVector<Combiner> combiners = matchCombiners(op);
  OpOperand *init = op.getDpsInitOperand(0);
  AffineMap kept = op.getMatchingIndexingMap(init);
  Value label;
  arith::CmpIOp test = findLabelTest(op, reduced[0], label);
  if (!test || count < 2 || count > INT32_MAX || combiners.empty() ||
      !isa<arith::AddFOp>(combiners[0].op) || !kept.isProjectedPermutation() ||
      kept.getNumResults() + 1 != kept.getNumDims())
    return false;

  ImplicitLocOpBuilder outer(op.getLoc(), op);
  AffineMap all = outer.getMultiDimIdentityMap(kept.getNumResults());
  SmallVector<ElementInput> inputs{{init->get(), all}};
  SmallVector<Value> arguments;
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.payloadUsesValueFromOperand(input)) {
      inputs.emplace_back(input->get(),
                          op.getMatchingIndexingMap(input).compose(
                              inverseAndBroadcastProjectedPermutation(kept)));
      arguments.push_back(op.getMatchingBlockArgument(input));
    }
  const Combiner &sum = combiners[0];
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    auto compute = [&](Value wanted, bool isLabel) {
      IRMapping values;
      values.map(arguments, elements.drop_front());
      values.map(test.getResult(), Value(Int(b, isLabel, /*bits=*/1)));
      return cloneComputation(b, op.getBlock(), wanted, values);
    };
    Value other = convertFloat(b, compute(sum.term, false), sum.type);
    Value own = compute(label, false);
    Int hasLabel = (own.getType().isIndex() ? Int::fromIndex(b, own)
                                            : Int::fromSigned(b, own)) < count;
    Value one = arith::SelectOp::create(
        b, hasLabel, convertFloat(b, compute(sum.term, true), sum.type), other);
    Value rest =
        emitMultiply(b, other,
                     arith::ConstantOp::create(
                         b, b.getFloatAttr(sum.type, double(count - 1))));
    return sum.finalize(b, elements[0], emitAdd(b, one, rest));
  };
  Value result =
      makeEmptyLike(outer, init->get(), getElementTypeOrSelf(init->get()));
  replaceWithOutputs(
      op, getOutput(buildGeneric(outer, inputs, {result, all}, body)));
  return true;
}

bool fusion::pickLabels(Operation *function) {
  bool changed = false;
  function->walk(
      [&](tensor::ExtractOp gather) { changed |= gatherFromInputs(gather); });
  function->walk([&](linalg::LinalgOp op) { changed |= sumAtLabel(op); });
  return changed;
}
