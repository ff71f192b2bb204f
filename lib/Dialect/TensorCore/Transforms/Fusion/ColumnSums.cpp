//===- ColumnSums.cpp - Reductions over a contraction's rows --------------===//
//
// A batch norm's statistics, and the gradients of biases and of norms, reduce
// all the rows of a result that is stored anyway. The epilogue reduces blocks
// of rows, and one small op combines the blocks of all the reductions.
//
// A variance needs a mean that no epilogue can know yet. So each block of n
// rows gives its sum s, and its squares q about its own mean. With N rows in
// all,
//
//   sum of (x - mean)^2  =  sum of (q + s^2 / n)  -  mean (2 sum of s - N mean)
//
// The terms cancel, so they are in f64, which loses less than each s has lost.
//
//===----------------------------------------------------------------------===//

#include "Builder/Real.h"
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

/// Combines the `blocks` of `totals` in one op. It has a result for each of
/// `sums`, and for a variance two: the sums of x and of x^2.
static ValueRange combineAll(ImplicitLocOpBuilder &outer,
                             ArrayRef<ColumnSum> sums, ArrayRef<Value> totals,
                             ValueRange blocks, int64_t rows) {
  int64_t rank = getRank(blocks[0]);
  AffineMap all = outer.getMultiDimIdentityMap(rank);
  SmallVector<ElementInput> inputs;
  for (Value array : blocks)
    inputs.emplace_back(array, all);
  SmallVector<Value> outputs;
  for (const ColumnSum &sum : sums)
    for (ReduceOp total : sum.totals)
      outputs.push_back(buildSplat(outer,
                                   sum.center
                                       ? emitZero(outer, outer.getF64Type())
                                       : total.getNeutral(outer),
                                   getSizes(outer, blocks[0]).back()));
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    auto read = [&](ReduceOp total) {
      return elements[llvm::find(totals, total.getResult()) - totals.begin()];
    };
    SmallVector<Value> results(elements.drop_front(blocks.size()));
    Value *result = results.begin();
    for (ColumnSum sum : sums) {
      if (!sum.center) {
        *result = sum.totals[0].combine(b, *result, read(sum.totals[0]));
        ++result;
        continue;
      }
      Real total(b, convertFloat(b, read(sum.totals[0]), b.getF64Type())),
          squares(b, convertFloat(b, read(sum.totals[1]), b.getF64Type()));
      Real share = total.like(1.0 / kReducedRows);
      if (int64_t rest = rows % kReducedRows)
        share = share.unless(getLoopIndex(b, rank - 2) == rows / kReducedRows,
                             1.0 / double(rest));
      for (Real term : {total, (total * share).fma(total, squares)}) {
        *result = Real(b, *result) + term;
        ++result;
      }
    }
    return results;
  };
  return buildGeneric(outer, inputs, outputs, all.getMinorSubMap(1), body)
      .getResults();
}

/// Replaces the reduction with what follows from its results of `combineAll`.
static void finish(ColumnSum sum, ValueRange totals, int64_t count) {
  ImplicitLocOpBuilder outer(sum.op.getLoc(), sum.op);
  SmallVector<OpFoldResult> columns = getSizes(outer, totals[0]);
  SmallVector<Value> inputs(totals), arguments;
  if (sum.center)
    for (OpOperand *input : findInputs(sum.op, sum.center)) {
      arguments.push_back(sum.op.getMatchingBlockArgument(input));
      inputs.push_back(reshapeTo(outer, input->get(), columns));
    }
  Value init = sum.op.getDpsInits()[0];
  auto fill = init.getDefiningOp<linalg::FillOp>();
  if (!fill)
    inputs.push_back(reshapeTo(outer, init, columns));
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    Value total = elements[0];
    if (sum.center) {
      IRMapping values;
      values.map(arguments, elements.drop_front(2));
      Real center(b, convertFloat(b,
                                  cloneComputation(b, sum.op.getBlock(),
                                                   sum.center, values),
                                  b.getF64Type()));
      Real squares = center.fma(center.fma(double(count), Real(b, total) * -2),
                                Real(b, elements[1]));
      total = convertFloat(b, squares.max(0), b.getF32Type());
    }
    return sum.totals[0].combine(
        b, fill ? fill.value() : elements[inputs.size() - 1], total);
  };
  Value result = getOutput(
      buildMap(outer, inputs,
               makeEmptyLike(outer, totals[0], outer.getF32Type()), body));
  sum.op->getResult(0).replaceAllUsesWith(
      reshapeTo(outer, result, getSizes(outer, init)));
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
  // The blocks are written once, and read once.
  double blockBytes = double(totals.size() * sizeof(float)) / kReducedRows;
  SavedWork saved{/*launches=*/0, passes * getElementBytes(op.getC()) +
                                      trace.countExtraBytes() - 2 * blockBytes};
  if (!advisor.pays(fused, op, saved).value_or(fillsGpu(op)))
    return eraseAll(fused.getOperation());

  SmallVector<Operation *> replaced{op};
  ValueRange combined =
      combineAll(b, sums, totals.getArrayRef(),
                 fused->getResults().drop_front(stored), countMatrixRows(op));
  for (ColumnSum &sum : sums) {
    finish(sum, combined.take_front(sum.totals.size()),
           multiplyStatic(getShape(op.getC()).drop_back()));
    combined = combined.drop_front(sum.totals.size());
    replaced.push_back(sum.op);
  }
  explainEpilogue(fused, ArrayRef(replaced).drop_front());
  op->replaceAllUsesWith(fused->getResults().take_front(stored));
  eraseAll(replaced);
}
