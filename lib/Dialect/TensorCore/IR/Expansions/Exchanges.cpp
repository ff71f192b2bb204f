//===- Exchanges.cpp - Any epilogue, in linalg ----------------------------===//

#include "Dialect/TensorCore/IR/Expansions/Exchanges.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tensorcore;

linalg::GenericOp EpilogueArrays::build(ImplicitLocOpBuilder &outer,
                                        ValueRange outputs, Body body) const {
  AffineMap identity = outer.getMultiDimIdentityMap(getRank(op.getC()));
  SmallVector<ElementInput> inputs;
  for (Value accumulator : accumulators)
    inputs.emplace_back(accumulator, identity);
  llvm::append_range(inputs, exchanged);
  llvm::append_range(inputs, op.getElementInputs());
  if (op.readsDestination() && outputs[0] != op.getC())
    inputs.emplace_back(op.getC(), identity);

  SmallVector<Operation *> exchanges = getExchanges(op);
  auto emitBody = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    auto read = [&](Value array, AffineMap map) {
      // An array that is not among the inputs is the destination, which follows
      // them.
      return elements[llvm::find(inputs, ElementInput(array, map)) -
                      inputs.begin()];
    };
    auto getIndex = [&](unsigned dim) -> Value {
      return linalg::IndexOp::create(b, dim);
    };
    auto getExchanged = [&](Operation *exchange) {
      return elements[accumulators.size() +
                      (llvm::find(exchanges, exchange) - exchanges.begin())];
    };
    SmallVector<Value> own = elements.take_front(accumulators.size());
    while (own.size() < op.getRhsOperands().size())
      own.push_back(emitZero(b, op.getAccumulatorType()));
    return body(b, own, read, ElementEmitter{getIndex, getExchanged});
  };
  return buildGeneric(outer, inputs, outputs, identity, emitBody);
}

linalg::GenericOp EpilogueArrays::buildValue(ImplicitLocOpBuilder &outer,
                                             Value value, Value output) const {
  return build(outer, output,
               [&](ImplicitLocOpBuilder &b, ValueRange own, auto read,
                   ScalarEmitter emit) -> SmallVector<Value> {
                 Value element = buildEpilogueValue(
                     b, op, buildEpilogueArguments(b, op, own, read), value,
                     emit);
                 if (element.getType().isIndex())
                   return {Int::fromIndex(b, element)};
                 return {element};
               });
}

/// Reduces each block of `terms`, and returns the totals with their map.
static ElementInput reduceBlocks(ImplicitLocOpBuilder &outer, ReduceOp reduce,
                                 Value terms) {
  int64_t rank = getRank(terms);
  int64_t sides[] = {reduce.getBlock().row, reduce.getBlock().column};
  SmallVector<OpFoldResult> sizes = getSizes(outer, terms);
  auto toBlock =
      llvm::to_vector(outer.getMultiDimIdentityMap(rank).getResults());
  SmallVector<Value, 2> lasts;
  for (auto [dim, side] : llvm::zip_equal(llvm::seq(rank - 2, rank), sides)) {
    Int size = Int::fromIndex(outer, sizes[dim]);
    lasts.push_back(size - 1);
    sizes[dim] = size.divideCeil(side).toMixedIndex();
    toBlock[dim] = toBlock[dim].floorDiv(side);
  }
  Type type = reduce.getType();
  Value totals = getOutput(
      linalg::FillOp::create(outer, reduce.getNeutral(outer),
                             allocateLike(outer, terms, sizes, type)));
  // This array is never read. It gives the loops over a block their sizes.
  Value window = allocateLike(
      outer, terms, getAsIndexOpFoldResult(outer.getContext(), sides), type);

  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    SmallVector<Value> at = getLoopIndices(b, rank - 2);
    Int inside(b, 1, /*bits=*/1);
    for (unsigned axis : {0, 1}) {
      Int index = getLoopIndex(b, rank - 2 + axis) * sides[axis] +
                  getLoopIndex(b, rank + axis);
      inside = inside & (index <= Int(b, lasts[axis]));
      at.push_back(index.min(Int(b, lasts[axis])).toIndex());
    }
    return reduce.combine(b, elements.back(),
                          arith::SelectOp::create(b, inside,
                                                  readElement(b, terms, at),
                                                  reduce.getNeutral(b)));
  };
  AffineMap loops = outer.getMultiDimIdentityMap(rank + 2);
  totals = getOutput(buildGeneric(outer, {{window, loops.getMinorSubMap(2)}},
                                  {totals, loops.getMajorSubMap(rank)}, body));
  deallocate(outer, window);
  return {totals, AffineMap::get(rank, 0, toBlock, outer.getContext())};
}

/// The same for a convolution, whose result counts as one matrix.
static ElementInput reducePixels(ImplicitLocOpBuilder &b, ContractionOp op,
                                 ReduceOp reduce, Value terms) {
  int64_t rank = getRank(terms);
  ReassociationIndices pixels = llvm::to_vector<2>(llvm::seq(rank - 1));
  Value totals =
      reduceBlocks(b, reduce, reshape(b, terms, {pixels, {rank - 1}})).first;
  AffineExpr row = b.getAffineConstantExpr(0);
  for (auto [dim, size] : llvm::enumerate(getRowSizes(op)))
    row = row * size + b.getAffineDimExpr(dim);
  return {totals, AffineMap::get(rank, 0,
                                 {row.floorDiv(kReducedRows),
                                  b.getAffineDimExpr(rank - 1)},
                                 b.getContext())};
}

static AffineMap getNeighborMap(NeighborOp neighbor, int64_t rank) {
  MLIRContext *context = neighbor.getContext();
  auto distance = int64_t(neighbor.getDistance());
  AffineExpr n = getAffineDimExpr(rank - 1, context);
  return AffineMap::getMultiDimIdentityMap(rank, context)
      .replace(n,
               n.floorDiv(2 * distance) * (2 * distance) +
                   (n + distance) % (2 * distance),
               rank, 0);
}

static Value scatterInLoops(ImplicitLocOpBuilder &outer, Value updates,
                            Value places, Value array) {
  bool onTensors = isa<TensorType>(array.getType());
  SmallVector<OpFoldResult> sizes = getSizes(outer, array);
  auto store = [&](OpBuilder &nested, Location loc, ValueRange at,
                   ValueRange carried) {
    ImplicitLocOpBuilder b(loc, nested);
    Int place(b, readElement(b, places, at));
    auto write = [&]() -> SmallVector<Value> {
      SmallVector<Value> indices(sizes.size());
      for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
        Int size = Int::fromIndex(b, sizes[dim]);
        indices[dim] = (place % size).toIndex();
        place = place / size;
      }
      Value element = readElement(b, updates, at);
      if (onTensors)
        return {tensor::InsertOp::create(b, element, carried[0], indices)};
      memref::StoreOp::create(b, element, array, indices);
      return {};
    };
    return scf::ValueVector(emitIfElse(
        b, place != -1, write, [&] { return SmallVector<Value>(carried); }));
  };
  auto repeat = [&](int64_t value) {
    return SmallVector<Value>(getRank(places),
                              arith::ConstantIndexOp::create(outer, value));
  };
  SmallVector<Value> zeros = repeat(0), ones = repeat(1);
  scf::LoopNest nest =
      scf::buildLoopNest(outer, outer.getLoc(), zeros,
                         getValueOrCreateConstantIndexOp(
                             outer, outer.getLoc(), getSizes(outer, places)),
                         ones, ValueRange(array).take_front(onTensors), store);
  return onTensors ? nest.results[0] : array;
}

/// Emits the row-major index of `indices` in an array of `sizes`, or -1.
static Value flatten(ImplicitLocOpBuilder &b, ValueRange indices,
                     ArrayRef<OpFoldResult> sizes) {
  Int place(b, 0, 64), inside(b, 1, /*bits=*/1);
  for (auto [given, limit] : llvm::zip_equal(indices, sizes)) {
    Int index = Int::fromIndex(b, given), size = Int::fromIndex(b, limit);
    inside = inside & (index < size);
    place = place * size + index;
  }
  return inside.select(place, place.like(-1));
}

SmallVector<Value> tensorcore::expandEpilogue(ImplicitLocOpBuilder &outer,
                                              ContractionOp op,
                                              ValueRange accumulators,
                                              ScatterBuilder scatter) {
  SmallVector<Value> temporaries;
  auto allocate = [&](Type type) {
    return temporaries.emplace_back(
        allocateLike(outer, op.getC(), getSizes(outer, op.getC()), type));
  };
  EpilogueArrays arrays{op, accumulators};
  SmallVector<Operation *> exchanges = getExchanges(op);
  for (Operation *exchange : exchanges) {
    Value operand = getOutput(arrays.buildValue(outer, exchange->getOperand(0),
                                                allocate(outer.getF32Type())));
    if (auto neighbor = dyn_cast<NeighborOp>(exchange)) {
      arrays.exchanged.emplace_back(operand,
                                    getNeighborMap(neighbor, getRank(operand)));
      continue;
    }
    auto reduce = cast<ReduceOp>(exchange);
    arrays.exchanged.push_back(isa<GemmOp>(op)
                                   ? reduceBlocks(outer, reduce, operand)
                                   : reducePixels(outer, op, reduce, operand));
    temporaries.push_back(arrays.exchanged.back().first);
  }

  SmallVector<Value> destinations = op.getDestinations();
  SmallVector<Value> outputs = selectFullOutputs(op, destinations);
  Value scattered = getScattered(op);
  SmallVector<OpFoldResult> limits;
  if (scattered) {
    limits = getSizes(outer, scattered);
    outputs.push_back(allocate(getElementTypeOrSelf(scattered)));
    outputs.push_back(allocate(outer.getI64Type()));
  }
  linalg::GenericOp last = arrays.build(
      outer, outputs,
      [&](ImplicitLocOpBuilder &b, ValueRange own, auto read,
          ScalarEmitter emit) {
        SmallVector<Value> all = op.buildElements(b, own, read, emit);
        SmallVector<Value> elements = selectFullOutputs(op, all);
        if (scattered)
          elements.append(
              {all[destinations.size() - 1],
               flatten(b, ArrayRef(all).take_back(limits.size()), limits)});
        return elements;
      });
  if (last->getNumResults())
    outputs = last.getResults();

  const Value *next = outputs.begin();
  for (auto [output, destination] : llvm::enumerate(destinations)) {
    if (ReduceOp reduce = getBlockReduce(op, output)) {
      size_t number = llvm::find(exchanges, reduce) - exchanges.begin();
      Value totals = arrays.exchanged[number].first;
      AffineMap all = outer.getMultiDimIdentityMap(getRank(destination));
      destination = getOutput(buildGeneric(
          outer, {{totals, all.getMinorSubMap(getRank(totals))}},
          {destination, all},
          [](ImplicitLocOpBuilder &, ValueRange total) { return total[0]; }));
    } else if (scattered && output + 1 == destinations.size()) {
      destination = scatter
                        ? scatter(outer, next[0], next[1], scattered)
                        : scatterInLoops(outer, next[0], next[1], scattered);
    } else {
      destination = *next++;
    }
  }
  for (Value temporary : temporaries)
    deallocate(outer, temporary);
  return destinations;
}
