//===- Columns.cpp - RoPE, norms and scatters into epilogues --------------===//
//
// These consumers read indices or neighboring columns, reduce, or store to rows
// that a tensor gives. Such an epilogue restricts the schedule, or accesses
// memory element by element, so the cost model decides whether it is fused.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Fusion/Tracer.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Builds what `reduction` gives, from the totals of the `blocks` of `reduce`.
static Value combineBlocks(ImplicitLocOpBuilder &outer, Value blocks,
                           ReduceOp reduce, linalg::LinalgOp reduction) {
  int64_t rank = getRank(blocks);
  AffineMap all = outer.getMultiDimIdentityMap(rank), kept = all;
  if (reduce.getColumns() > 1)
    kept = kept.dropResult(rank - 1);
  if (reduce.getRows() > 1)
    kept = kept.getSliceMap(rank - 1, kept.getNumResults() - (rank - 1));
  Value init = reduction.getDpsInits()[0];
  SmallVector<OpFoldResult> sizes =
      applyPermutationMap<OpFoldResult>(kept, getSizes(outer, blocks));
  // A new fill needs no reshape, and so can join the reduction's kernel.
  auto fill = init.getDefiningOp<linalg::FillOp>();
  Value first = fill ? buildSplat(outer, fill.value(), sizes)
                     : reshapeTo(outer, init, sizes);
  Value total = getOutput(
      buildGeneric(outer, {{blocks, all}}, {first, kept},
                   [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                     return reduce.combine(b, elements.back(), elements[0]);
                   }));
  return reshapeTo(outer, total, getSizes(outer, init));
}

static bool isRearrangement(Operation *op) {
  return !isa<DestinationStyleOpInterface>(op);
}

/// The field that the fused GEMM would store as its `c`, or null if it cannot
/// end where the trace is.
static Value findResult(Tracer &trace) {
  SetVector<Value> needed = trace.getNeeded();
  const Ending &ending = trace.ending;
  if (!trace.looksAround || isRearrangement(trace.ops.back()) ||
      needed.size() > 1 || (needed.empty() && !ending.op))
    return nullptr;
  Value own = trace.op->getResult(0);
  Value result = needed.empty() ? ending.source : needed.front();
  if (isa_and_present<linalg::LinalgOp>(ending.op)) {
    // A norm or a softmax reads its rows once, for both of its passes.
    bool ofRows = ending.yielded[0].getDefiningOp<ReduceOp>().getRows() == 1;
    if (!needed.empty() && (result != own || ofRows))
      return nullptr;
    result = own;
  }
  auto isStorable = [&](Type type) {
    return isResultType(type) && !(type.isInteger() && (trace.op.getScaleA() ||
                                                        trace.op.getScaleB()));
  };
  return trace.fields[result].group == 1 &&
                 isStorable(getElementTypeOrSelf(result)) &&
                 (!ending.op || isResultType(ending.yielded[0].getType()))
             ? result
             : Value();
}

static SavedWork countSavedWork(const Tracer &trace) {
  double input = getElementBytes(trace.op->getResult(0));
  SavedWork saved{/*launches=*/1, input + trace.countExtraBytes()};
  // The partial results are written and read, by a kernel of their own.
  if (isa_and_present<linalg::LinalgOp>(trace.ending.op)) {
    Coord block = trace.ending.yielded[0].getDefiningOp<ReduceOp>().getBlock();
    return {0, saved.bytes -
                   2.0 * sizeof(float) / double(block.row * block.column)};
  }
  for (Value result : trace.getNeeded())
    saved.bytes +=
        result == trace.op->getResult(0) ? 0 : getElementBytes(result);
  if (trace.ending.op)
    saved.bytes += getElementBytes(trace.ending.yielded[0]);
  return saved;
}

/// The destination for the trace's ending.
static Value getFurtherDestination(ImplicitLocOpBuilder &b, Tracer &trace) {
  if (auto scatter = dyn_cast<simt::ScatterOp>(trace.ending.op))
    return scatter.getOutputs()[0];
  Coord block = trace.ending.yielded[0].getDefiningOp<ReduceOp>().getBlock();
  return tensor::EmptyOp::create(b, getBlocksShape(trace.op, block),
                                 b.getF32Type());
}

static ContractionOp buildFused(ImplicitLocOpBuilder &b, Tracer &trace,
                                Value result) {
  Value c = trace.op.getC();
  SmallVector<Value> yielded{trace.fields[result].element};
  SmallVector<Value> destinations{
      makeEmptyLike(b, c, getElementTypeOrSelf(result))};
  if (trace.ending.op) {
    yielded.append(trace.ending.yielded);
    destinations.push_back(getFurtherDestination(b, trace));
  }
  return trace.build(b, yielded, destinations);
}

/// Gives `array`, which has the shape of the GEMM's result, that of `like`.
static Value reshapeLike(ImplicitLocOpBuilder &b, Value array, Value like) {
  auto source = like.getDefiningOp<DestinationStyleOpInterface>();
  return b.createOrFold<tensor::CastOp>(
      like.getType(),
      isa<GemmOp>(source)
          ? array
          : reshapeTo(b, array, getSizes(b, source.getDpsInits()[0])));
}

static void replaceWithFused(ImplicitLocOpBuilder &b, Tracer &trace,
                             Value result, ContractionOp fused) {
  SmallVector<Operation *> all(trace.ops.begin(), trace.ops.end());
  if (trace.repeated)
    all.push_back(trace.repeated);
  explainEpilogue(fused, all);
  if (Operation *last = trace.ending.op) {
    Value made = fused->getResult(1);
    if (auto reduction = dyn_cast<linalg::LinalgOp>(last))
      made = combineBlocks(b, made,
                           trace.ending.yielded[0].getDefiningOp<ReduceOp>(),
                           reduction);
    last->getResult(0).replaceAllUsesWith(made);
  }

  // Later ops may use views of the result, which are repeated for them.
  IRMapping views;
  Value stored = reshapeLike(b, fused->getResult(0), result);
  views.map(result, stored);
  for (Operation *op : trace.ops)
    if (isRearrangement(op) && views.contains(op->getOperand(0)))
      b.clone(*op, views);
  for (Value array : llvm::reverse(llvm::make_first_range(trace.fields))) {
    if (!views.contains(array))
      continue;
    Value made = views.lookup(array);
    array.replaceUsesWithIf(made, [&](OpOperand &use) {
      return !trace.ops.contains(use.getOwner());
    });
  }
  SmallVector<Operation *> unused;
  for (Operation *op = fused->getNextNode(); op != trace.ops.back();
       op = op->getNextNode())
    unused.push_back(op);
  for (Operation *op : llvm::reverse(unused))
    if (isRearrangement(op) && op->use_empty())
      op->erase();

  SmallVector<Operation *> replaced{trace.op};
  llvm::append_range(replaced, trace.ops);
  // The epilogue repeats the checks of this op, so it may go too.
  if (Operation *producer = trace.repeated) {
    SmallVector<Operation *> chain{producer};
    while (chain.back()->hasOneUse() && isReshape(*chain.back()->user_begin()))
      chain.push_back(*chain.back()->user_begin());
    if (chain.back()->hasOneUse())
      replaced.insert(replaced.begin(), chain.begin(), chain.end());
  }
  eraseAll(replaced);
}

/// Fuses the first `count` users of `op`, if that pays.
static ContractionOp fuseFirst(ContractionOp op, size_t count,
                               bool selectedOnly, EpilogueAdvisor &advisor) {
  Tracer trace(op, selectedOnly);
  while (trace.ops.size() < count)
    (void)trace.advance();
  Value result = findResult(trace);
  SavedWork saved = countSavedWork(trace);
  ImplicitLocOpBuilder b(op.getLoc(), trace.ops.back());
  ContractionOp fused = buildFused(b, trace, result);
  bool exchanges = !getExchanges(fused).empty();
  // Indices alone restrict no schedule, so they need no prediction.
  if ((exchanges && (op.isSparse() || hasQuantizedWeights(op))) ||
      !advisor.pays(fused, op, saved)
           .value_or(!exchanges && !trace.ending.op)) {
    eraseAll(fused.getOperation());
    return nullptr;
  }
  replaceWithFused(b, trace, result, fused);
  return fused;
}

ContractionOp fusion::fuseAcrossColumns(ContractionOp op, bool selectedOnly,
                                        EpilogueAdvisor &advisor) {
  if (!isa<GemmOp>(op) || !takesConsumers(op) || op.getScheduleAttr())
    return nullptr;
  ArrayRef<int64_t> shape = cast<ShapedType>(op.getC().getType()).getShape();
  if (ShapedType::isDynamic(shape.back()) || llvm::is_contained(shape, 0))
    return nullptr;
  // The longest trace comes first, and then the longest without an ending.
  size_t withEnding = 0, without = 0;
  for (Tracer trace(op, selectedOnly); succeeded(trace.advance());)
    if (findResult(trace))
      (trace.ending.op ? withEnding : without) = trace.ops.size();
  for (size_t count : {withEnding, without})
    if (ContractionOp fused =
            count ? fuseFirst(op, count, selectedOnly, advisor) : nullptr)
      return fused;
  return nullptr;
}
