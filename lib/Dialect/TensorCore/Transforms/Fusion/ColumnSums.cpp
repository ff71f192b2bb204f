//===- ColumnSums.cpp - Reductions over a contraction's rows --------------===//
//
// A batch norm's statistics, and the gradients of biases and of norms, reduce
// all the rows of a result that is stored anyway. The epilogue reduces blocks
// of rows, and a small op in the place of each reduction combines the blocks.
//
// A variance needs a mean that no epilogue can know yet. So each block of n
// rows gives its sum, and its squares about its own mean m:
//
//   sum of (x - mean)^2  =  sum of (x - m)^2  +  n (m - mean)^2
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Convolution.h"
#include "Dialect/TensorCore/Transforms/Formula/Access.h"
#include "Dialect/TensorCore/Transforms/Fusion/Tracer.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

namespace {
/// A reduction whose blocks the epilogue can give.
struct ColumnSum {
  linalg::LinalgOp op;
  /// The values of its body that the epilogue computes, and that a variance
  /// subtracts from that. Other reductions have no `center`.
  Value term, center = {};
  /// The epilogue's totals: those of the terms, and for a variance the squares.
  SmallVector<ReduceOp, 2> totals = {};
};
} // namespace

/// Whether the rows of the op's kernel are those of its result, in order.
static bool keepsRowsInOrder(ContractionOp op) {
  std::optional<Convolution> conv = Convolution::get(op);
  return conv ? conv->hasPixelRows() : isa<GemmOp>(op);
}

/// The inputs of `op` on which the value `root` of its body depends.
static SmallVector<OpOperand *> findInputs(linalg::LinalgOp op, Value root) {
  SetVector<Value> values = collectOperands(op.getBlock(), root);
  return llvm::filter_to_vector(
      op.getDpsInputOperands(), [&](OpOperand *input) {
        return values.contains(op.getMatchingBlockArgument(input));
      });
}

/// Splits the term of `sum` if it is `(x - center)^2`, with one center for each
/// of the `columns`.
static void findCenter(ColumnSum &sum, int64_t columns) {
  auto square = sum.term.getDefiningOp<arith::MulFOp>();
  auto deviation = square && square.getLhs() == square.getRhs()
                       ? square.getLhs().getDefiningOp<arith::SubFOp>()
                       : nullptr;
  if (!deviation || sum.op.hasIndexSemantics() ||
      !isa<arith::AddFOp>(matchCombiners(sum.op)[0].op))
    return;
  auto omit = [&](OpOperand *operand) {
    return LoopIndices::findOmitted(sum.op.getMatchingIndexingMap(operand),
                                    sum.op.getStaticLoopRanges());
  };
  if (llvm::all_of(findInputs(sum.op, deviation.getRhs()), [&](OpOperand *in) {
        return isa<TensorType>(in->get().getType()) &&
               multiplyStatic(getShape(in->get())) == columns &&
               omit(in) == omit(sum.op.getDpsInitOperand(0));
      })) {
    sum.term = deviation.getLhs();
    sum.center = deviation.getRhs();
  }
}

/// Describes `user`, if it reduces whole columns of a result of `op`.
static std::optional<ColumnSum> describe(ContractionOp op, Operation *user,
                                         bool selectedOnly) {
  auto reduction = dyn_cast<linalg::LinalgOp>(user);
  if (!reduction || reduction.getNumReductionLoops() == 0 ||
      user->getBlock() != op->getBlock() || !isSelected(user, selectedOnly) ||
      matchCombiners(reduction).size() != 1 || mayWriteBetween(op, user))
    return std::nullopt;
  ColumnSum sum{reduction, matchCombiners(reduction)[0].term};
  findCenter(sum, getShape(op.getC()).back());
  SetVector<Value> needed;
  getUsedValuesDefinedAbove(user->getRegion(0), needed);
  for (OpOperand *input : findInputs(reduction, sum.term))
    if (skipReshapes(input->get()).getDefiningOp() != op)
      needed.insert(input->get());
  if (!llvm::all_of(needed,
                    [&](Value value) { return hoistBefore(value, op); }) ||
      !Tracer::ofStored(op).reduceRows(reduction, sum.term))
    return std::nullopt;
  return sum;
}

/// Emits the sum of the squares of the terms of `total`, about their mean.
static ReduceOp addSquares(Tracer &trace, ReduceOp total) {
  ImplicitLocOpBuilder &b = trace.draft.b;
  auto sum = [&](Value term) {
    return ReduceOp::create(b, ReduceKind::Sum, term, kReducedRows, 1);
  };
  auto constant = [&](float value) -> Value {
    return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
  };
  Value count = countMatrixRows(trace.op) % kReducedRows == 0
                    ? constant(kReducedRows)
                    : sum(constant(1));
  Value deviation = arith::SubFOp::create(
      b, total.getInput(), arith::DivFOp::create(b, total, count));
  return sum(emitMultiply(b, deviation, deviation));
}

/// Replaces the reduction with one over the `blocks` of its totals.
static void finish(ColumnSum &sum, ValueRange blocks, int64_t rows) {
  ImplicitLocOpBuilder outer(sum.op.getLoc(), sum.op);
  int64_t rank = getRank(blocks[0]);
  AffineMap all = outer.getMultiDimIdentityMap(rank);
  SmallVector<ElementInput> inputs;
  for (Value array : blocks)
    inputs.emplace_back(array, all);
  SmallVector<Value> arguments;
  if (sum.center)
    for (OpOperand *input : findInputs(sum.op, sum.center)) {
      arguments.push_back(sum.op.getMatchingBlockArgument(input));
      inputs.emplace_back(
          reshapeTo(outer, input->get(), getSizes(outer, blocks[0]).back()),
          all.getMinorSubMap(1));
    }
  auto getTerm = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    if (!sum.center)
      return elements[0];
    Int first = getLoopIndex(b, rank - 2) * kReducedRows;
    Int inside = rows % kReducedRows
                     ? (first.like(rows) - first).min(kReducedRows)
                     : first.like(kReducedRows);
    Value count = b.createOrFold<arith::SIToFPOp>(b.getF32Type(), inside);
    Value mean = arith::DivFOp::create(b, elements[0], count);
    IRMapping values;
    values.map(arguments, elements.drop_front(2));
    Value shift = arith::SubFOp::create(
        b, mean, cloneComputation(b, sum.op.getBlock(), sum.center, values));
    return emitAdd(b, elements[1],
                   emitMultiply(b, count, emitMultiply(b, shift, shift)));
  };
  sum.op->getResult(0).replaceAllUsesWith(
      combineBlocks(outer, inputs, sum.totals[0], sum.op, getTerm));
}

/// Whether the result has a tile for each SM, so that K would not be split.
static bool fillsGpu(ContractionOp op) {
  constexpr int64_t kLargeTile = 128 * 128;
  return multiplyStatic(getShape(op.getC())) >=
         kLargeTile * getTarget(op).card.smCount;
}

static SmallVector<ColumnSum> findColumnSums(ContractionOp op,
                                             bool selectedOnly) {
  SetVector<Operation *> users;
  for (Value result : selectFullOutputs(op, op->getResults()))
    users.insert_range(result.getUsers());
  SmallVector<ColumnSum> sums;
  for (size_t next = 0; next < users.size(); ++next)
    if (Operation *user = users[next]; isReshape(user))
      users.insert_range(user->getUsers());
    else if (std::optional<ColumnSum> sum = describe(op, user, selectedOnly))
      sums.push_back(*sum);
  llvm::sort(sums, [](const ColumnSum &x, const ColumnSum &y) {
    return x.op->isBeforeInBlock(y.op);
  });
  return sums;
}

void fusion::fuseColumnSums(ContractionOp op, bool selectedOnly,
                            EpilogueAdvisor &advisor) {
  auto type = cast<ShapedType>(op.getC().getType());
  if (!isExtensible(op) || !keepsRowsInOrder(op) || !type.hasStaticShape() ||
      !isIndexable(type) || op.getScheduleAttr() || op.isSparse() ||
      hasQuantizedWeights(op) ||
      llvm::size(selectFullOutputs(op, op->getResults())) !=
          op->getNumResults())
    return;
  SmallVector<ColumnSum> sums = findColumnSums(op, selectedOnly);
  if (sums.empty())
    return;

  Tracer trace = Tracer::ofStored(op);
  size_t stored = trace.draft.results.size();
  double passes = 1;
  for (ColumnSum &sum : sums) {
    sum.totals = {trace.reduceRows(sum.op, sum.term)};
    if (sum.center)
      sum.totals.push_back(addSquares(trace, sum.totals[0]));
    passes = sum.center ? 2 : passes;
  }
  SetVector<Value> totals;
  for (ColumnSum &sum : sums)
    totals.insert_range(sum.totals);
  if (!trace.fits())
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> yields(trace.draft.results);
  SmallVector<Value> destinations = op.getDestinations();
  for (Value total : totals) {
    yields.push_back(total);
    destinations.push_back(tensor::EmptyOp::create(
        b, getBlocksShape(op, {kReducedRows, 1}), b.getF32Type()));
  }
  ContractionOp fused = trace.build(b, yields, destinations);
  // The blocks are written once, and read in each pass.
  double blockBytes = double(totals.size() * sizeof(float)) / kReducedRows;
  SavedWork saved{/*launches=*/0, passes * getElementBytes(op.getC()) +
                                      trace.countExtraBytes() - 2 * blockBytes};
  if (!advisor.pays(fused, op, saved).value_or(fillsGpu(op)))
    return eraseAll(fused.getOperation());

  SmallVector<Operation *> replaced{op};
  for (ColumnSum &sum : sums) {
    auto blocks = llvm::map_to_vector(sum.totals, [&](ReduceOp total) -> Value {
      return fused->getResult(
          stored + (llvm::find(totals, total.getResult()) - totals.begin()));
    });
    finish(sum, blocks, countMatrixRows(op));
    replaced.push_back(sum.op);
  }
  explainEpilogue(fused, ArrayRef(replaced).drop_front());
  op->replaceAllUsesWith(fused->getResults().take_front(stored));
  eraseAll(replaced);
}
