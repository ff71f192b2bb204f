//===- Emit.cpp - From a formula back to ops ------------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Emit.h"

#include "Analysis/Combiner.h"
#include "Builder/Linalg.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

Value fusion::buildScalar(ImplicitLocOpBuilder &b, const Node &node,
                          ValueRange operands, Value selector) {
  if (node.constant)
    return arith::ConstantOp::create(b, node.constant);
  if (node.kind == Node::Choice) {
    Value chosen = operands.back();
    for (int64_t number : llvm::reverse(llvm::seq(llvm::size(operands) - 1)))
      chosen = arith::SelectOp::create(
          b,
          arith::CmpIOp::create(b, arith::CmpIPredicate::eq, selector,
                                arith::ConstantIndexOp::create(b, number)),
          operands[number], chosen);
    return chosen;
  }
  Operation *copy = b.clone(*node.op);
  copy->setOperands(operands);
  return node.type ? copy->getResult(node.number) : Value();
}

/// Whether the buffer of `array` will be row-major, so that collapsing it takes
/// no copy.
static bool isDense(Value array) {
  while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(array.getDefiningOp()))
    array = array.getDefiningOp()->getOperand(0);
  if (auto buffer = array.getDefiningOp<bufferization::ToTensorOp>()) {
    auto type = dyn_cast<MemRefType>(buffer.getBuffer().getType());
    return type && type.getLayout().isIdentity();
  }
  return !array.getDefiningOp<tensor::ExtractSliceOp>();
}

bool fusion::isUniform(Value array) {
  SplatElementsAttr splat;
  return array.getDefiningOp<linalg::FillOp>() ||
         (matchPattern(array, m_Constant(&splat)) &&
          splat.getElementType().isSignlessIntOrIndexOrFloat());
}

static bool isComputedLater(const Access &x, const Access &y) {
  Operation *own = x.array.getDefiningOp(), *other = y.array.getDefiningOp();
  return own && (!other || (own->getBlock() == other->getBlock() &&
                            other->isBeforeInBlock(own)));
}

/// The read that the loops `order` should follow: the largest, unless they
/// repeat it often. Of equals it is the last to be computed, since the op may
/// become its epilogue.
static const Node *findLead(const Loops &loops, ArrayRef<const Node *> live,
                            const Group &order) {
  const Node *best = nullptr;
  double largest = loops.getSize(order).estimate() / kMaxRepeats;
  for (const Node *node : live) {
    double size = loops.getSize(getLoops(loops, node->access)).estimate();
    if (node->kind == Node::Read &&
        (size > largest ||
         (size == largest &&
          (!best || isComputedLater(node->access, best->access)))))
      std::tie(best, largest) = std::pair(node, size);
  }
  return best;
}

/// Puts the loops `wanted` in that order. The others keep their places.
static void follow(Group &order, const Group &wanted) {
  const unsigned *next = wanted.begin();
  for (unsigned &loop : order)
    if (llvm::is_contained(wanted, loop))
      loop = *next++;
}

namespace {
class Emitter {
public:
  /// `order` has all loops, in the order of the results' memory. Those that
  /// `dims` lack are reductions.
  Emitter(ImplicitLocOpBuilder &b, const Formula &formula,
          ArrayRef<const Node *> results, Nodes live, ArrayRef<Group> dims,
          const Group &order)
      : b(b), extents(formula.extents), loops(formula.loops), results(results),
        live(std::move(live)), order(order) {
    for (const Group &group : dims)
      target.at.push_back(loops.join(group));
    const Node *largest = findLead(loops, this->live, order);
    for (const Node *node : this->live) {
      if (node == largest)
        lead = accesses.size();
      if (node->kind == Node::Read)
        accesses.push_back(node->access);
      if (node->kind == Node::Position || node->kind == Node::Choice)
        positions.push_back(getPosition(*node));
    }
    reads = accesses.size();
    parallel.insert_range(getLoops(loops, target));
  }

  /// `inits` has a tensor for each result, or nothing. A tensor's elements are
  /// the results' values before the op.
  SmallVector<Value> emit(ValueRange inits = {}) {
    bool keepsInits = !llvm::all_of(inits, isUniform);
    if (keepsInits)
      for (Value init : inits)
        accesses.push_back({init, target.at});
    mergeLoops(/*guide=*/std::nullopt);
    auto dims = llvm::map_to_vector(target.at, [&](const Coordinate &each) {
      return loops.getLoops(each.index);
    });
    for (unsigned loop : order)
      pieces[loop] = {loop};
    if (lead && !keepsInits)
      mergeLoops(lead);

    SmallVector<ElementInput> views;
    for (const Access &access : accesses)
      views.push_back(buildView(b, extents, loops, access, order));
    Group stored = llvm::filter_to_vector<2>(
        order, [&](unsigned loop) { return parallel.contains(loop); });
    SmallVector<Value> arrays;
    if (isPlain(Node::Read) && views[0].second.isPermutation()) {
      stored = getLoops(loops, accesses[0]);
      arrays = {views[0].first};
    } else {
      arrays = buildOp(views, stored, inits);
    }
    auto from = llvm::map_to_vector(
        stored, [&](unsigned loop) { return pieces[loop]; });
    for (Value &array : arrays)
      array = regroup(b, extents, loops, array, from, dims);
    return arrays;
  }

private:
  static const Linear &getPosition(const Node &node) {
    return node.kind == Node::Choice ? node.selector : *node.linear;
  }

  /// Whether the op only stores one node of that kind.
  bool isPlain(Node::Kind kind) const {
    return live.size() == 1 && results.size() == 1 && live[0]->kind == kind &&
           parallel.size() == order.size();
  }

  /// Merges neighbors that every index allows to merge. Without a `guide`, this
  /// undoes the splits that nothing needs. With one, it gives the op that
  /// access's shape, and collapses the other arrays to match.
  void mergeLoops(std::optional<size_t> guide) {
    for (size_t next = 1; next < order.size();) {
      unsigned outer = order[next - 1], inner = order[next];
      auto continues = [&](const Linear &index) {
        Linear own = loops.resolve(index);
        return own.getStep(outer) == own.getStep(inner) * loops.getSize(inner);
      };
      auto allows = [&](const Access &access) {
        return llvm::all_of(access.at, [&](const Coordinate &each) {
          return continues(each.index);
        });
      };
      auto findJoin = [&](const Access &access) -> std::optional<int64_t> {
        for (int64_t dim :
             llvm::seq<int64_t>(1, std::max<int64_t>(1, access.at.size())))
          if (std::optional<Access> joined = join(access, dim);
              joined && allows(*joined))
            return dim;
        return std::nullopt;
      };
      if (parallel.contains(outer) != parallel.contains(inner) ||
          !allows(guide ? accesses[*guide] : target) ||
          (guide &&
           !llvm::is_contained(getLoops(loops, accesses[*guide]), inner)) ||
          !llvm::all_of(positions, continues) ||
          !llvm::all_of(accesses, [&](const Access &access) {
            return allows(access) || (guide && findJoin(access));
          })) {
        ++next;
        continue;
      }
      for (Access &access : accesses)
        if (!allows(access))
          collapse(access, *findJoin(access));
      unsigned both = loops.merge(outer, inner);
      Group joined = pieces[outer];
      joined.append(pieces[inner]);
      pieces[both] = joined;
      if (parallel.erase(outer) && parallel.erase(inner))
        parallel.insert(both);
      order[next - 1] = both;
      order.erase(order.begin() + next);
    }
  }

  /// The coordinates of `access` after `dim` is joined to the dimension before
  /// it, along with those of size 1 between them.
  std::optional<Access> join(const Access &access, int64_t dim) const {
    int64_t first = dim - 1;
    while (first > 0 && access.at[first].size == 1)
      --first;
    const Coordinate &high = access.at[first], &low = access.at[dim];
    if (!isDense(access.array) ||
        (high.index.offset != 0 && !low.size.isStatic()) ||
        llvm::any_of(llvm::seq(first, dim + 1),
                     [&](int64_t each) {
                       return extents.get({access.array, each}) !=
                              access.at[each].size;
                     }) ||
        !loops.covers(low.index, low.size))
      return std::nullopt;
    Access joined = access;
    joined.at[first] = {high.index * low.size + low.index,
                        high.size * low.size};
    joined.at.erase(joined.at.begin() + first + 1, joined.at.begin() + dim + 1);
    return joined;
  }

  void collapse(Access &access, int64_t dim) {
    Access joined = *join(access, dim);
    int64_t first = dim - llvm::size(access.at) + llvm::size(joined.at);
    SmallVector<ReassociationIndices> groups;
    for (int64_t each : llvm::seq(llvm::size(access.at)))
      (each > first && each <= dim ? groups.back() : groups.emplace_back())
          .push_back(each);
    access = {reshape(b, access.array, groups), joined.at};
  }

  AffineMap getMap(ArrayRef<unsigned> group) const {
    auto dims = llvm::map_to_vector(group, [&](unsigned loop) {
      return unsigned(llvm::find(order, loop) - order.begin());
    });
    return AffineMap::getMultiDimMapWithTargets(order.size(), dims,
                                                b.getContext());
  }

  Value buildEmpty(ArrayRef<unsigned> group, Type type) {
    return tensor::EmptyOp::create(
        b,
        llvm::map_to_vector(group,
                            [&](unsigned loop) {
                              return extents.build(b, loops.getSize(loop));
                            }),
        type);
  }

  /// Fills `empty` with the one value that `init` holds.
  Value refill(Value init, Value empty) {
    Value scalar;
    if (auto fill = init.getDefiningOp<linalg::FillOp>())
      scalar = fill.getInputs()[0];
    else if (SplatElementsAttr splat; matchPattern(init, m_Constant(&splat)))
      scalar = arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
    return getOutput(linalg::FillOp::create(b, scalar, empty));
  }

  /// Emits `index` in the body of `op`.
  Value buildIndex(ImplicitLocOpBuilder &inner, Operation *op,
                   const Linear &index) {
    ImplicitLocOpBuilder outer(b.getLoc(), op);
    Value sum = arith::ConstantIndexOp::create(inner, index.offset);
    for (const Term &term : loops.resolve(index).terms) {
      Value step = getValueOrCreateConstantIndexOp(
          inner, inner.getLoc(), extents.build(outer, term.step));
      Value loop =
          linalg::IndexOp::create(inner, getMap(term.loop).getDimPosition(0));
      sum = inner.createOrFold<arith::AddIOp>(
          inner.createOrFold<arith::MulIOp>(loop, step), sum);
    }
    return sum;
  }

  void buildBody(linalg::GenericOp op) {
    Block *body = op.getBlock();
    ImplicitLocOpBuilder inner(b.getLoc(), &body->back());
    DenseMap<const Node *, Value> made;
    auto lookUp = [&](ArrayRef<const Node *> nodes) {
      return llvm::map_to_vector(nodes,
                                 [&](const Node *node) { return made[node]; });
    };
    unsigned nextRead = 0;
    for (const Node *node : live) {
      Value value = node->value;
      if (node->kind == Node::Position || node->kind == Node::Choice)
        value = buildIndex(inner, op, getPosition(*node));
      if (node->kind == Node::Read)
        value = body->getArgument(nextRead++);
      else if (node->kind == Node::Previous)
        value = op.getRegionOutputArgs()[node->number];
      else if (node->kind != Node::Position && node->kind != Node::Captured)
        value = buildScalar(inner, *node, lookUp(node->operands), value);
      made[node] = value;
    }
    body->back().setOperands(lookUp(results));
  }

  SmallVector<Value> buildOp(ArrayRef<ElementInput> views, const Group &stored,
                             ValueRange inits) {
    SmallVector<Value> outputs;
    for (auto [number, result] : llvm::enumerate(results)) {
      if (views.size() > reads) {
        outputs.push_back(views[reads + number].first);
        continue;
      }
      Value empty = buildEmpty(stored, result->type);
      outputs.push_back(inits.empty() ? empty : refill(inits[number], empty));
    }
    if (isPlain(Node::Constant))
      return {getOutput(
          linalg::FillOp::create(b, buildScalar(b, *live[0], {}), outputs[0]))};

    // A loop that only moves a window, or none, needs an operand for its size.
    SmallVector<ElementInput> inputs(views.take_front(reads));
    for (auto [dim, loop] : llvm::enumerate(order))
      if (!parallel.contains(loop) &&
          llvm::none_of(inputs, [&, dim = dim](const ElementInput &input) {
            return input.second.getResultPosition(b.getAffineDimExpr(dim));
          }))
        inputs.emplace_back(buildEmpty(loop, b.getI8Type()), getMap(loop));
    linalg::GenericOp op =
        buildGeneric(b, inputs, outputs, getMap(stored),
                     [](auto &, ValueRange) { return SmallVector<Value>(); });
    buildBody(op);
    return op.getResults();
  }

  ImplicitLocOpBuilder &b;
  Extents &extents;
  Loops loops;
  ArrayRef<const Node *> results;
  Nodes live;
  Group order;
  DenseSet<unsigned> parallel;
  /// The results' coordinates, with no array.
  Access target;
  /// The reads, in the order of `live`, and then the inits that are kept.
  SmallVector<Access, 2> accesses;
  size_t reads;
  /// The number of the access that `findLead` gives.
  std::optional<size_t> lead;
  SmallVector<Linear> positions;
  /// For each loop, the loops of the results' dimensions that it joins.
  DenseMap<unsigned, Group> pieces;
};
} // namespace

Value fusion::buildTensor(ImplicitLocOpBuilder &b, const Formula &formula,
                          const Node *node, ArrayRef<Group> dims) {
  Group order;
  for (const Group &group : dims)
    order.append(group);
  return Emitter(b, formula, node, collectNodes(node), dims, order).emit()[0];
}

OpFormula::OpFormula(
    Extents &extents, linalg::LinalgOp op, Policy inlines,
    function_ref<void(Loops &, MutableArrayRef<Coordinate>)> restrict)
    : Formula(extents, std::move(inlines)), op(op), space(addLoops(op)) {
  if (restrict)
    restrict(loops, space);
  // An op that accumulates in place keeps its destination.
  results = evaluate(op, space,
                     /*isFirstTerm=*/!reduces() &&
                         llvm::all_of(op.getDpsInits(), isUniform));
}

Nodes OpFormula::getLiveNodes() const {
  Nodes roots(checks.getArrayRef());
  roots.append(results);
  return collectNodes(roots);
}

Group OpFormula::getOrder() const {
  Group order;
  for (const Coordinate &loop : space)
    order.append(loops.getLoops(loop.index));
  return order;
}

SmallVector<Group> OpFormula::getResultDims() {
  return getDims(locate(op, op.getDpsInitOperand(0), space).at);
}

bool OpFormula::reduces() {
  return llvm::any_of(
      getUnusedDimsBitVector(op.getIndexingMapsArray().back()).set_bits(),
      [&](unsigned loop) { return space[loop].size != 1; });
}

bool OpFormula::needsInits() {
  // A reduction's loop may be empty, which leaves its results as they were.
  return reduces() || llvm::any_of(getLiveNodes(), [](const Node *node) {
           return node->kind == Node::Previous;
         });
}

Group OpFormula::getOrder(const MemoryOrder &wanted) {
  Group order = getOrder(), stored;
  SmallVector<Group> dims = getResultDims();
  for (int64_t dim : llvm::seq(llvm::size(dims)))
    stored.append(dims[wanted.dims.empty() ? dim : wanted.dims[dim]]);
  follow(order, stored);
  // The terms of a reduction that has no combiner keep their order.
  const Node *lead = findLead(loops, getLiveNodes(), order);
  if (wanted.followsInput && lead &&
      !(reduces() && matchCombiners(op).empty()) &&
      !(needsInits() && !llvm::all_of(op.getDpsInits(), isUniform)))
    follow(order, fusion::getLoops(loops, lead->access));
  return order;
}

SmallVector<Value> OpFormula::emit(ImplicitLocOpBuilder &b,
                                   const MemoryOrder &wanted) {
  return Emitter(b, *this, results, getLiveNodes(), getResultDims(),
                 getOrder(wanted))
      .emit(needsInits() ? ValueRange(op.getDpsInits()) : ValueRange());
}

void OpFormula::rewrite(const MemoryOrder &wanted) {
  // Messages name the first location, and explanations list them all.
  SmallVector<Location> locations{op.getLoc()};
  for (Operation *each : inlined)
    if (!isCopy(each))
      locations.push_back(each->getLoc());
  ImplicitLocOpBuilder b(FusedLoc::get(op.getContext(), locations), op);
  replaceWithCasts(b, op, emit(b, wanted));
}
