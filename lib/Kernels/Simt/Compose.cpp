//===- Compose.cpp - One nest for the ops of a group ----------------------===//
//
// The bodies of the ops are copied into one block. What one op writes and a
// later one reads becomes a value of that block, and the other operands become
// the nest's.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Aliases.h"
#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/SourceOps.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Simt/IR/Loops.h"
#include "Kernels/Simt/ArrayOps.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

LogicalResult simt::prepareBody(ImplicitLocOpBuilder &b, Block &block,
                                ValueRange accumulators) {
  // Sizes are read on the host, not in the kernel.
  for (auto size : llvm::make_early_inc_range(block.getOps<memref::DimOp>()))
    if (std::optional<int64_t> dim = getFixedDim(size)) {
      size.replaceAllUsesWith(getSize(b, size.getSource(), *dim).toIndex());
      size.erase();
    }
  for (auto load : block.getOps<memref::LoadOp>())
    if (failed(checkArrayType(load.getLoc(), "an array", load.getMemRefType())))
      return failure();
  if (failed(verifyScalarOps(block)))
    return failure();
  addChecks(b, block, accumulators);
  return success();
}

FailureOr<Nest> simt::buildOwnNest(ImplicitLocOpBuilder &b, Operation *op) {
  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    auto type = dyn_cast<MemRefType>(copy.getSource().getType());
    AffineMap all = b.getMultiDimIdentityMap(type ? type.getRank() : 0);
    return Nest::build(b, op, copy.getSource(), copy.getTarget(), {all, all});
  }
  if (auto scatter = dyn_cast<ScatterOp>(op)) {
    Value updates = scatter.getUpdates()[0];
    if (failed(checkArrayType(
            op->getLoc(), "an operand",
            cast<MemRefType>(scatter.getOutputs()[0].getType()))) ||
        failed(prepareBody(b, *scatter.getBody())) ||
        failed(checkSizes(b, scatter)))
      return failure();
    return Nest::build(b, op, updates, {},
                       b.getMultiDimIdentityMap(getRank(updates)));
  }
  auto structured = cast<linalg::LinalgOp>(op);
  if (structured.getNumDpsInits() == 0)
    return b.emitError() << getSourceName(op) << " has no result";
  if (failed(prepareBody(b, *structured.getBlock(),
                         structured.getRegionOutputArgs())))
    return failure();
  return Nest::build(b, op, structured.getDpsInputs(), structured.getDpsInits(),
                     structured.getIndexingMapsArray());
}

namespace {
class Composer {
public:
  Composer(ImplicitLocOpBuilder &b, Operation *op, ArrayRef<int64_t> sizes)
      : b(b), sizes(sizes), loopSizes(sizes.size()),
        nest{op, {}, {}, 0, std::make_shared<Block>()} {
    for (int64_t size : sizes)
      nest.loops.push_back({Int(b, size, 64), false, {}});
  }

  void addFill(linalg::FillOp op) {
    fills[skipWholeViews(getOutput(op))] = op.getInputs()[0];
  }

  /// Adds `op`, whose loops `map` gives.
  LogicalResult add(Operation *op, AffineMap map);

  Nest finish();

private:
  struct Array {
    NestOperand stream;
    std::optional<Access> access;
  };

  LogicalResult matchLoops(const Loops &op, const Nest &own, AffineMap map);
  Array describe(const LoopOperand &operand, AffineMap map);
  FailureOr<Value> read(const LoopOperand &operand, AffineMap map);
  SmallVector<Value> copyBody(const Loops &op, AffineMap map,
                              ArrayRef<Value> operands);
  Value buildIndex(AffineExpr index);
  Place buildPlace(ScatterOp op, Value number);
  bool isPrivate(Value array) const;

  ImplicitLocOpBuilder &b;
  ArrayRef<int64_t> sizes;
  /// The dynamic sizes that some op has given.
  SmallVector<std::optional<Int>> loopSizes;
  Nest nest;
  SmallVector<Array, 0> inputs, outputs;
  DenseMap<Value, Value> fills;
};
} // namespace

LogicalResult Composer::matchLoops(const Loops &op, const Nest &own,
                                   AffineMap map) {
  for (auto [index, expr] : llvm::enumerate(map.getResults()))
    for (auto [number, loop] : llvm::enumerate(nest.loops)) {
      if (!expr.isFunctionOfDim(number))
        continue;
      loop.isReduction |= op.isReduced[index];
      if (ShapedType::isStatic(sizes[number]))
        continue;
      Int size = own.loops[index].size;
      loop.size = loopSizes[number].value_or(size);
      loopSizes[number] = loop.size;
      if (Value(size) != loop.size &&
          failed(emitRequire(b, size == loop.size,
                             "an operand has a size of {}, but another makes "
                             "it {}",
                             {size, loop.size})))
        return failure();
    }
  return success();
}

Composer::Array Composer::describe(const LoopOperand &operand, AffineMap map) {
  Array array{NestOperand::build(b, operand.value, operand.map.compose(map)),
              std::nullopt};
  if (operand.access)
    array.access = operand.access->through(map, sizes);
  for (auto [number, loop] : llvm::enumerate(nest.loops))
    if (array.stream.gather && array.stream.gather.isFunctionOfDim(number))
      loop.origin = number;
  return array;
}

/// The value of the block that holds the operand's element.
FailureOr<Value> Composer::read(const LoopOperand &operand, AffineMap map) {
  if (!isa<MemRefType>(operand.value.getType()))
    return operand.value;
  if (operand.writes)
    if (Value fill = fills.lookup(skipWholeViews(operand.value)))
      return fill;
  Array array = describe(operand, map);
  for (const Array &other : llvm::concat<Array>(outputs, inputs))
    if (array.access && array.access == other.access)
      return other.stream.scalar;
  for (const Array &output : outputs)
    if (host::mayShareElements(output.stream.value, operand.value))
      return nest.op->emitOpError(
          "has an op that reads the result of another iteration");
  array.stream.scalar =
      nest.block->addArgument(getElementTypeOrSelf(operand.value), b.getLoc());
  inputs.push_back(array);
  return array.stream.scalar;
}

Value Composer::buildIndex(AffineExpr index) {
  SmallVector<int64_t> terms = *getLinearTerms(index, sizes.size());
  Int sum(b, terms.back(), 64);
  for (auto [number, loop] : llvm::enumerate(nest.loops))
    if (terms[number] != 0) {
      loop.origin = number;
      sum = sum +
            Int::fromIndex(b, linalg::IndexOp::create(b, number).getResult()) *
                terms[number];
    }
  return sum.toIndex();
}

/// Copies the body of `op` to the block, and returns what it yields.
SmallVector<Value> Composer::copyBody(const Loops &op, AffineMap map,
                                      ArrayRef<Value> operands) {
  if (op.op->getNumRegions() == 0)
    return {operands[0]};
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(nest.block.get());
  Block &body = op.op->getRegion(0).front();
  IRMapping values;
  for (auto [argument, operand] : llvm::zip(body.getArguments(), operands))
    if (!argument.use_empty())
      values.map(argument, operand);
  for (Operation &inner : body.without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      values.map(index.getResult(), buildIndex(map.getResult(index.getDim())));
    else if (Operation *copy = b.clone(inner, values);
             isa<host::RequireOp>(copy))
      nest.checks.push_back(copy);
  }
  if (!op.reduces())
    return llvm::map_to_vector(body.back().getOperands(), [&](Value result) {
      return values.lookupOrDefault(result);
    });

  SmallVector<Combiner> combiners =
      matchCombiners(cast<linalg::LinalgOp>(op.op));
  SmallVector<Value> results;
  for (auto [combiner, initial] :
       llvm::zip_equal(combiners, operands.take_back(combiners.size()))) {
    combiner.term = values.lookupOrDefault(combiner.term);
    Value total = nest.block->addArgument(combiner.type, b.getLoc());
    nest.reductions.push_back({combiner, total});
    results.push_back(combiner.finalize(b, initial, total));
  }
  return results;
}

Place Composer::buildPlace(ScatterOp op, Value number) {
  Place place;
  Int count(b, 1, 64);
  for (int64_t dim : op.getDims()) {
    place.sizes.push_back(getSize(b, op.getOutputs()[0], dim));
    place.strides.push_back(getStride(b, op.getOutputs()[0], dim));
    count = count * place.sizes.back();
  }
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(nest.block.get());
  Int rest = Int::fromSigned(b, number);
  place.isValid = rest < count;
  place.indices.resize(place.sizes.size());
  for (size_t dim : llvm::reverse(llvm::seq(place.sizes.size()))) {
    place.indices[dim] = dim == 0 ? rest : rest % place.sizes[dim].max(1);
    rest = dim == 0 ? rest : rest / place.sizes[dim].max(1);
  }
  return place;
}

LogicalResult Composer::add(Operation *op, AffineMap map) {
  b.setLoc(op->getLoc());
  std::optional<Loops> loops = Loops::get(op);
  if (!loops || map.getNumDims() != sizes.size() ||
      map.getNumResults() != loops->sizes.size() ||
      !llvm::all_of(map.getResults(), [&](AffineExpr index) {
        return getLinearTerms(index, sizes.size());
      }))
    return op->emitOpError("cannot be fused");
  FailureOr<Nest> own = buildOwnNest(b, op);
  if (failed(own) || failed(matchLoops(*loops, *own, map)))
    return failure();

  SmallVector<Value> operands;
  for (const LoopOperand &operand : loops->operands) {
    FailureOr<Value> scalar = operand.reads ? read(operand, map) : Value();
    if (failed(scalar))
      return failure();
    operands.push_back(*scalar);
  }
  SmallVector<Value> results = copyBody(*loops, map, operands);
  auto scatter = dyn_cast<ScatterOp>(op);
  for (auto [operand, result] : llvm::zip_equal(
           ArrayRef(loops->operands).take_back(results.size()), results)) {
    NestOperand &stream = outputs.emplace_back(describe(operand, map)).stream;
    stream.scalar = result;
    if (scatter)
      stream.place = buildPlace(scatter, operands[1]);
    AffineMap distinct = scatter ? map : operand.map.compose(map);
    for (auto [loop, step] : llvm::enumerate(stream.steps))
      step.isShared = !distinct.isFunctionOfDim(loop);
  }
  return success();
}

/// Whether `array` is a temporary that is never read from memory.
bool Composer::isPrivate(Value array) const {
  Value buffer = host::findBuffer(array);
  if (!buffer || !buffer.getDefiningOp<memref::AllocOp>() ||
      llvm::any_of(inputs, [&](const Array &input) {
        return host::mayOverlap(input.stream.value, buffer);
      }))
    return false;
  return llvm::all_of(getAliases(buffer), [&](Value alias) {
    return llvm::all_of(alias.getUsers(), [&](Operation *user) {
      return user->getParentOp() == nest.op || host::leavesArraysAlone(user) ||
             isa<memref::DeallocOp>(user);
    });
  });
}

Nest Composer::finish() {
  b.setLoc(nest.op->getLoc());
  for (const Array &input : inputs)
    nest.streams.push_back(input.stream);
  nest.inputCount = inputs.size();
  for (const Array &output : outputs)
    if (&output == &outputs.back() || !isPrivate(output.stream.value))
      nest.streams.push_back(output.stream);
  // Threads follow the first result through memory, so it is the largest.
  auto countShared = [](const NestOperand &stream) {
    return llvm::count_if(stream.steps, std::mem_fn(&Step::isShared));
  };
  auto results = MutableArrayRef(nest.streams).drop_front(nest.inputCount);
  std::iter_swap(results.begin(),
                 llvm::min_element(results, [&](const auto &x, const auto &y) {
                   return countShared(x) < countShared(y);
                 }));
  return nest;
}

FailureOr<Nest> Nest::compose(ImplicitLocOpBuilder &b, Operation *op) {
  auto group = dyn_cast<host::FusedOp>(op);
  if (!group) {
    SmallVector<int64_t> sizes = Loops::get(op)->sizes;
    Composer composer(b, op, sizes);
    if (failed(composer.add(op, b.getMultiDimIdentityMap(sizes.size()))))
      return failure();
    return composer.finish();
  }
  Composer composer(b, op, group.getSizes());
  ArrayRef<Attribute> maps = group.getMaps().getValue();
  if (maps.empty() ||
      llvm::size(maps) !=
          llvm::count_if(*group.getBody(), [](Operation &member) {
            return !isa<linalg::FillOp>(member);
          }))
    return op->emitOpError("needs a map for each op but its fills");
  for (Operation &member : *group.getBody()) {
    if (auto fill = dyn_cast<linalg::FillOp>(member))
      composer.addFill(fill);
    else if (failed(composer.add(
                 &member,
                 cast<AffineMapAttr>(maps.consume_front()).getValue())))
      return failure();
  }
  return composer.finish();
}
