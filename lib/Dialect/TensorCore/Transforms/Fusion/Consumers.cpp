//===- Consumers.cpp - Elementwise ops into epilogues ---------------------===//
//
// The set of ops to fuse grows from a contraction's result, in program order,
// until another op needs one of its values. The fused op takes the position of
// the last op in the set, where all their inputs are available.
//
//===----------------------------------------------------------------------===//

#include "Builder/Arrangement.h"
#include "Dialect/TensorCore/Transforms/Fusion/EpilogueDraft.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

namespace {

/// The indices that the consumers use: those of the result, or of its reshape.
class IndexSpace {
public:
  explicit IndexSpace(ContractionOp op)
      : reshape(getOnlyReshape(op->getResult(0))),
        root(reshape ? reshape->getResult(0) : op->getResult(0)), op(op) {
    if (auto expand = dyn_cast_if_present<tensor::ExpandShapeOp>(reshape))
      for (ArrayRef<int64_t> dims : expand.getReassociationIndices())
        groups.emplace_back(dims.begin(), dims.end());
    else
      for (unsigned dim : llvm::seq<unsigned>(getShape().size()))
        groups.push_back({dim});
  }

  ArrayRef<int64_t> getShape() const {
    return cast<ShapedType>(root.getType()).getShape();
  }

  /// Whether an input with this map has an element for each of the result's.
  bool isLarge(AffineMap map) const {
    return map.getNumResults() > 0 &&
           llvm::all_of(llvm::seq(map.getNumDims()), [&](unsigned dim) {
             return map.isFunctionOfDim(dim) || getShape()[dim] == 1;
           });
  }

  /// Whether an epilogue can read `input`, after a reshape of its own.
  bool canRead(ElementInput input) const {
    auto type = dyn_cast<RankedTensorType>(input.first.getType());
    AffineMap map = input.second;
    if (!type)
      return true;
    return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
           readsWhole(map, type.getShape()) &&
           llvm::all_of(groups, [&](const Group &group) {
             return !follows(map, group) ||
                    llvm::all_of(group, [&](unsigned dim) {
                      return map.isFunctionOfDim(dim) || getShape()[dim] == 1;
                    });
           });
  }

  /// Converts an input that `canRead` accepts to an extra of the contraction.
  ElementInput translate(ImplicitLocOpBuilder &b, ElementInput input) {
    auto [array, map] = input;
    SetVector<size_t> followed;
    for (AffineExpr index : map.getResults())
      for (auto [number, group] : llvm::enumerate(groups))
        if (llvm::any_of(group, [&](unsigned dim) {
              return index.isFunctionOfDim(dim);
            }))
          followed.insert(number);
    auto kept = llvm::map_to_vector(
        followed, [&](size_t number) { return groups[number]; });
    array = Arrangement(map, kept).apply(b, array);

    SmallVector<unsigned> dims(followed.begin(), followed.end());
    if (auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(reshape)) {
      SmallVector<OpFoldResult> all = getSizes(b, op.getC()), sizes;
      SmallVector<ReassociationIndices> parts,
          joined = collapse.getReassociationIndices();
      dims.clear();
      for (size_t number : followed) {
        parts.emplace_back();
        for (int64_t dim : joined[number]) {
          parts.back().push_back(int64_t(dims.size()));
          dims.push_back(dim);
          sizes.push_back(all[dim]);
        }
      }
      array = tensorcore::reshape(b, array, parts, sizes);
    }
    return {array, AffineMap::getMultiDimMapWithTargets(
                       cast<ShapedType>(op.getC().getType()).getRank(), dims,
                       b.getContext())};
  }

  Operation *reshape;
  Value root;

private:
  static bool follows(AffineMap map, const Group &group) {
    return llvm::any_of(group,
                        [&](unsigned dim) { return map.isFunctionOfDim(dim); });
  }

  ContractionOp op;
  /// The dimensions of the root that an extra must have together.
  SmallVector<Group> groups;
};

/// The ops to fuse.
class Consumers {
public:
  Consumers(const IndexSpace &space, ContractionOp op, bool selectedOnly,
            size_t maxResults)
      : space(space), selectedOnly(selectedOnly), inputs(op.getExtras().size()),
        scalarOps(op.getEpilogue().empty()
                      ? 0
                      : op.getEpilogue().front().getOperations().size()) {
    // An op with scales cannot have an integer result.
    bool floatsOnly = op.getScaleA() || op.getScaleB();
    values.insert(space.root);
    size_t best = 0;
    while (linalg::LinalgOp next = findNext()) {
      // The cost model decides on a large input, apart from the ops before it.
      if (best > 0 && best == ops.size() && getResults().size() == 1 &&
          readsLargeInput(next))
        break;
      if (maxResults == 1 && readsUnfusedInput(next))
        break;
      ops.insert(next);
      values.insert(next->getResult(0));
      SmallVector<Value> results = getResults();
      if (!results.empty() && results.size() <= maxResults &&
          isWorthEndingAt(next) && llvm::all_of(results, [&](Value result) {
            Type type = getElementTypeOrSelf(result);
            return isResultType(type) && !(floatsOnly && type.isInteger());
          }))
        best = ops.size();
    }
    while (ops.size() > best) {
      ops.pop_back();
      values.pop_back();
    }
  }

  /// The values that other ops use, the widest first.
  SmallVector<Value> getResults() const {
    auto results = llvm::filter_to_vector(values, [&](Value value) {
      return llvm::any_of(value.getUsers(),
                          [&](Operation *user) { return !ops.contains(user); });
    });
    auto *widest = llvm::max_element(results, [](Value x, Value y) {
      return getElementBytes(x) < getElementBytes(y);
    });
    std::rotate(results.begin(), widest, results.end());
    return results;
  }

  SetVector<Operation *> ops;

private:
  /// Whether the epilogue may end at `op`. A widening is better fused into the
  /// linalg ops that read it.
  static bool isWorthEndingAt(linalg::LinalgOp op) {
    return !isCheap(op) ||
           !llvm::all_of(op->getUsers(), llvm::IsaPred<linalg::LinalgOp>);
  }

  bool readsLargeInput(linalg::LinalgOp op) const {
    return llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
      return !values.contains(input->get()) &&
             space.isLarge(getInputMap(op, input));
    });
  }

  /// Whether a large input of `op` would not be stored if the elementwise ops
  /// first fused with each other.
  bool readsUnfusedInput(linalg::LinalgOp op) const {
    return llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
      Value array = input->get();
      return !values.contains(array) && space.isLarge(getInputMap(op, input)) &&
             isScalarMap(array.getDefiningOp()) &&
             llvm::all_of(array.getUsers(), isScalarMap);
    });
  }

  /// The first user that is not in the set, if it can join.
  linalg::LinalgOp findNext() {
    Operation *first = findFirstUser(values.getArrayRef(), ops);
    if (!isScalarMap(first) || !isSelected(first, selectedOnly))
      return nullptr;
    auto op = cast<linalg::LinalgOp>(first);
    bool follows = false;
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = getInputMap(op, input);
      bool isOurs = values.contains(input->get());
      if (isOurs ? !map.isIdentity() : !space.canRead({input->get(), map}))
        return nullptr;
      follows |= isOurs;
      inputs += !isOurs;
    }
    scalarOps += op.getBlock()->getOperations().size();
    return follows && inputs <= kMaxInputs && scalarOps <= kMaxScalarOps &&
                   op->getResult(0).getType() ==
                       cast<ShapedType>(space.root.getType())
                           .clone(getElementTypeOrSelf(op->getResult(0)))
               ? op
               : nullptr;
  }

  const IndexSpace &space;
  bool selectedOnly;
  SetVector<Value> values;
  size_t inputs, scalarOps;
};

/// Builds the new epilogue, and finds its extras.
class EpilogueBuilder : public EpilogueDraft {
public:
  EpilogueBuilder(ContractionOp op, IndexSpace &space,
                  const SetVector<Operation *> &members, bool selectedOnly)
      : EpilogueDraft(op), space(space), members(members),
        selectedOnly(selectedOnly) {
    known[{space.root, getIdentity()}] = results[0];
  }

  AffineMap getIdentity() {
    return b.getMultiDimIdentityMap(space.getShape().size());
  }

  /// Emits the element of `op`'s result at `map`.
  Value compute(linalg::LinalgOp op, AffineMap map) {
    SmallVector<Value> arguments;
    for (OpOperand *input : op.getOpOperandsMatchingBBargs())
      arguments.push_back(
          op.payloadUsesValueFromOperand(input)
              ? read({input->get(), getInputMap(op, input).compose(map)})
              : Value());
    Value element = append(*op.getBlock(), arguments)[0];
    return known[{op->getResult(0), map}] = element;
  }

  Value read(ElementInput input) {
    auto [array, map] = input;
    if (Value found = known.lookup(input))
      return found;
    if (Value uniform = readUniform(array))
      return uniform;
    if (std::optional<ElementInput> source = skipUnitDims(input))
      return read(*source);
    if (auto producer = array.getDefiningOp<linalg::LinalgOp>();
        producer && isWorthInlining(producer, map))
      return compute(producer, map);
    extras.push_back(input);
    return known[input] = addExtra(array);
  }

  /// The extras that fusion adds to those that the op has.
  SmallVector<ElementInput> extras;

private:
  /// The source of an expansion that adds only dimensions of size 1.
  std::optional<ElementInput> skipUnitDims(ElementInput input) {
    auto expand = input.first.getDefiningOp<tensor::ExpandShapeOp>();
    if (!expand)
      return std::nullopt;
    SmallVector<AffineExpr> indices;
    for (ArrayRef<int64_t> dims : expand.getReassociationIndices()) {
      auto kept = llvm::filter_to_vector(dims, [&](int64_t dim) {
        return expand.getType().getDimSize(dim) != 1;
      });
      if (kept.size() > 1)
        return std::nullopt;
      indices.push_back(
          input.second.getResult(kept.empty() ? dims[0] : kept[0]));
    }
    return ElementInput(
        expand.getSrc(),
        AffineMap::get(input.second.getNumDims(), 0, indices, b.getContext()));
  }

  /// Whether to compute `op` in the epilogue. Its inputs must take no more
  /// memory traffic than its result, and only a cheap op may be computed twice
  /// or for each element that it is broadcast to.
  bool isWorthInlining(linalg::LinalgOp op, AffineMap map) {
    bool isOurs =
        op->hasOneUse() || llvm::all_of(op->getUsers(), [&](Operation *user) {
          return members.contains(user);
        });
    if (!isScalarMap(op) || !isSelected(op, selectedOnly) ||
        extras.size() + op.getNumDpsInputs() > kMaxInputs ||
        countOps() > kMaxScalarOps ||
        !(isCheap(op) || (isOurs && space.isLarge(map))))
      return false;
    double bytes = 0;
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap own = getInputMap(op, input).compose(map);
      if (!space.canRead({input->get(), own}) ||
          (own.isPermutation() && !own.isIdentity()))
        return false;
      bytes += own.isIdentity() && own.getNumResults()
                   ? getElementBytes(input->get())
                   : 0;
    }
    return bytes <= getElementBytes(op->getResult(0));
  }

  IndexSpace &space;
  const SetVector<Operation *> &members;
  bool selectedOnly;
  DenseMap<ElementInput, Value> known;
};

} // namespace

/// Whether `array` comes from a GEMM that may become the other half of a gate.
static bool isGateFor(ContractionOp op, Value array) {
  auto other = skipReshapes(array).getDefiningOp<GemmOp>();
  return other && skipReshapes(other.getA()) == skipReshapes(op.getA());
}

/// Whether a kernel that keeps rows in registers, as a norm's does, reads
/// `array` within `depth` elementwise ops.
static bool feedsRowKernel(Value array, int64_t columns, int depth = 4) {
  return llvm::any_of(array.getUsers(), [&](Operation *user) {
    auto op = dyn_cast<linalg::LinalgOp>(user);
    if (op && op.getNumReductionLoops() > 0)
      return op.getNumReductionLoops() == 1 &&
             op.getIteratorTypesArray().back() ==
                 utils::IteratorType::reduction &&
             op.getStaticLoopRanges().back() == columns &&
             !linalg::isaContractionOpInterface(op);
    return depth > 0 && (isReshape(user) || isElementwise(user)) &&
           feedsRowKernel(user->getResult(0), columns,
                          depth - !isReshape(user));
  });
}

/// Whether `array` is still needed after the next op with a schedule, and so
/// must be stored whichever kernel computes it.
static bool outlivesNextLayer(Value array) {
  Operation *next = array.getDefiningOp();
  while (next && !isa<ScheduledOp>(next))
    next = next->getNextNode();
  return llvm::any_of(array.getUsers(), [&](Operation *user) {
    if (isReshape(user))
      return outlivesNextLayer(user->getResult(0));
    return !isa<linalg::LinalgOp>(user) ||
           user->getBlock() != array.getParentBlock() ||
           (next && next->isBeforeInBlock(user));
  });
}

/// Whether to read the `large` inputs in the epilogue, rather than in a pass of
/// their own or in the norm that follows anyway.
static bool isWorthReading(ArrayRef<Value> large, ContractionOp op,
                           ContractionOp fused, ArrayRef<Value> results,
                           EpilogueAdvisor &advisor) {
  if (large.empty() ||
      llvm::any_of(large, [&](Value array) { return isGateFor(op, array); }))
    return true;
  SavedWork saved{/*launches=*/1, getElementBytes(op.getC())};
  for (Value array : llvm::concat<const Value>(large, results))
    saved.bytes += getElementBytes(array);
  int64_t columns = cast<ShapedType>(op.getC().getType()).getShape().back();
  if (results.size() == 1 && 1 < columns &&
      feedsRowKernel(results[0], columns)) {
    // That kernel would read the result, and instead may not even write it.
    saved.launches = 0;
    saved.bytes -=
        getElementBytes(results[0]) * (outlivesNextLayer(results[0]) ? 1 : 2);
  }
  return advisor.pays(fused, op, saved).value_or(true);
}

void fusion::gatherConsumers(ContractionOp op) {
  if (!takesConsumers(op))
    return;
  Value root = IndexSpace(op).root;
  SetVector<Operation *> taken;
  for (Operation *last = nullptr, *user;
       isScalarMap(user = findFirstUser(root, taken)); last = user) {
    taken.insert(user);
    if (!last)
      continue;
    SetVector<Value> needed(llvm::from_range, user->getOperands());
    getUsedValuesDefinedAbove(user->getRegion(0), needed);
    Operation *next = last->getNextNode();
    while (next != user && !isa<linalg::GenericOp, ScheduledOp>(next))
      next = next->getNextNode();
    if (next == user)
      continue;
    if (mayWriteBetween(last, user) || !llvm::all_of(needed, [&](Value value) {
          return hoistBefore(value, next);
        }))
      return;
    user->moveBefore(next);
  }
}

ContractionOp fusion::fuseConsumers(ContractionOp op, bool selectedOnly,
                                    EpilogueAdvisor &advisor,
                                    size_t maxResults) {
  if (!takesConsumers(op))
    return nullptr;
  IndexSpace space(op);
  Consumers consumers(space, op, selectedOnly, maxResults);
  if (consumers.ops.empty())
    return nullptr;

  EpilogueBuilder epilogue(op, space, consumers.ops, selectedOnly);
  for (Operation *member : consumers.ops) {
    epilogue.b.setLoc(member->getLoc());
    epilogue.compute(cast<linalg::LinalgOp>(member), epilogue.getIdentity());
  }
  ImplicitLocOpBuilder b(op.getLoc(), consumers.ops.back());
  SmallVector<Value> results = consumers.getResults(), yielded, destinations,
                     large;
  SmallVector<ElementInput> extras;
  for (ElementInput extra : epilogue.extras) {
    extras.push_back(space.translate(b, extra));
    if (space.isLarge(extra.second))
      large.push_back(extra.first);
  }
  for (Value result : results) {
    yielded.push_back(epilogue.read({result, epilogue.getIdentity()}));
    destinations.push_back(allocateLike(b, result, getSizes(b, op.getC()),
                                        getElementTypeOrSelf(result)));
  }
  ContractionOp fused = epilogue.build(b, yielded, destinations, extras);
  if (!isWorthReading(large, op, fused, results, advisor)) {
    eraseAll(fused.getOperation());
    return nullptr;
  }

  explainEpilogue(fused, consumers.ops.getArrayRef());
  for (auto [result, own] : llvm::zip_equal(results, fused->getResults())) {
    Value made = space.reshape ? repeatReshape(b, space.reshape, own) : own;
    result.replaceAllUsesWith(
        b.createOrFold<tensor::CastOp>(result.getType(), made));
    // A reshape that undoes this one would hide the ops after it.
    for (Operation *user : llvm::to_vector(made.getUsers()))
      if (isReshape(user) && user->getResult(0).getType() == own.getType() &&
          cast<ShapedType>(own.getType()).getNumDynamicDims() < 2) {
        user->getResult(0).replaceAllUsesWith(own);
        eraseIfDead(user);
      }
  }
  SmallVector<Operation *> replaced{op};
  if (space.reshape)
    replaced.push_back(space.reshape);
  llvm::append_range(replaced, consumers.ops);
  eraseAll(replaced);
  return fused;
}
