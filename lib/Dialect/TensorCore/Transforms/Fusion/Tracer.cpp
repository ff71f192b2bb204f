//===- Tracer.cpp - Follows a contraction's elements through their users --===//
//
// A reshape keeps the row-major order, and so does an op whose loops follow it.
// So each element of such an op belongs to known columns of one row, however
// the source spells its heads:
//
//   %x = gemm                    : 4x512        the epilogue's value v
//   %h = expand_shape %x         : 4x8x2x32     v
//   %l = %h[:, :, 0:1, :]        : 4x8x1x32     v, or its neighbor by 32
//   %s = sum of %h * %h, by head : 4x8          a reduce over [1, 64]
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Fusion/Tracer.h"
#include "Builder/Division.h"
#include "Builder/Scalars.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

Tracer::Tracer(ContractionOp op, bool selectedOnly)
    : op(op), draft(op), selectedOnly(selectedOnly),
      shape(getShape(op.getC())) {
  for (auto [result, element] : llvm::zip(op->getResults(), draft.results))
    fields[result] = {element, result};
}

Tracer::Tracer(ContractionOp op) : Tracer(op, /*selectedOnly=*/false) {
  draft.keepRoundings();
  for (size_t next = 0; next < fields.size(); ++next) {
    auto [array, field] = fields.begin()[next];
    for (Operation *user : array.getUsers())
      if (isReshape(user))
        fields[user->getResult(0)] = field;
  }
}

bool Tracer::fits() {
  return op.getExtras().size() + extras.size() <= kMaxInputs &&
         draft.countOps() <= kMaxScalarOps;
}

double Tracer::countExtraBytes() const {
  double bytes = 0;
  for (auto [array, map] : extras)
    bytes += map ? 0 : getElementBytes(array);
  return bytes;
}

ContractionOp Tracer::build(ImplicitLocOpBuilder &b, ValueRange yielded,
                            ValueRange destinations) {
  SmallVector<ElementInput> added = extras;
  for (auto &[array, map] : added)
    if (!map) {
      array = reshapeTo(b, array, getSizes(b, op.getC()));
      map = b.getMultiDimIdentityMap(shape.size());
    }
  return draft.build(b, yielded, destinations, added);
}

SetVector<Value> Tracer::getNeeded() const {
  SetVector<Value> needed;
  for (const auto &[array, field] : fields)
    if (llvm::any_of(array.getUsers(),
                     [&](Operation *user) { return !ops.contains(user); }))
      needed.insert(field.source);
  return needed;
}

LogicalResult Tracer::advance() {
  Operation *user =
      findFirstUser(llvm::to_vector(llvm::make_first_range(fields)), ops);
  if (!user || ending.op)
    return failure();
  ops.insert(user);
  draft.b.setLoc(user->getLoc());
  if (isReshape(user) || isa<tensor::CastOp>(user)) {
    Field same = fields.lookup(user->getOperand(0));
    fields[user->getResult(0)] = same;
    return success(isa<RankedTensorType>(user->getResult(0).getType()));
  }
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(user))
    return takeSlice(slice);
  auto structured = dyn_cast<linalg::LinalgOp>(user);
  auto scatter = dyn_cast<simt::ScatterOp>(user);
  return success(isSelected(user, selectedOnly) &&
                 (structured ? succeeded(takeLinalg(structured))
                             : scatter && succeeded(takeScatter(scatter))) &&
                 fits());
}

/// Whether `slice` has all of its source's dimension `dim`.
static bool takesAll(tensor::ExtractSliceOp slice, int64_t dim) {
  OpFoldResult size = slice.getMixedSizes()[dim];
  auto expand = slice.getSource().getDefiningOp<tensor::ExpandShapeOp>();
  return isZeroInteger(slice.getMixedOffsets()[dim]) &&
         isOneInteger(slice.getMixedStrides()[dim]) &&
         (getConstantIntValue(size) == getShape(slice.getSource())[dim] ||
          (expand && size == expand.getMixedOutputShape()[dim]));
}

/// A slice may take one half of a dimension, or every other index of it.
LogicalResult Tracer::takeSlice(tensor::ExtractSliceOp slice) {
  Field field = fields.lookup(slice.getSource());
  ArrayRef<int64_t> sizes = getShape(slice.getSource());
  auto cut = llvm::filter_to_vector(
      llvm::seq<int64_t>(llvm::size(sizes)),
      [&](int64_t dim) { return !takesAll(slice, dim); });
  if (cut.size() != 1 || field.group != 1 || field.distance != 0 ||
      !isa<Float16Type, BFloat16Type, Float32Type>(field.element.getType()))
    return failure();
  int64_t dim = cut.front(), half = slice.getStaticSizes()[dim];
  int64_t stride = slice.getStaticStrides()[dim], run = stride == 1 ? half : 1;
  int64_t offset = slice.getStaticOffsets()[dim];
  int64_t inner = multiplyStatic(sizes.drop_front(dim + 1));
  if (half <= 0 || sizes[dim] != 2 * half || (stride != 1 && stride != 2) ||
      (offset != 0 && offset != run) || ShapedType::isDynamic(inner))
    return failure();
  field.distance = run * inner;
  field.isUpper = offset != 0;
  fields[slice.getResult()] = field;
  return success(isNeighborDistance(field.distance) &&
                 shape.back() % (2 * field.distance) == 0);
}

bool Tracer::canHold(linalg::LinalgOp user) const {
  return user.hasPureTensorSemantics() && user.getNumDpsInits() == 1 &&
         !fields.contains(user.getDpsInits()[0]) &&
         !llvm::is_contained(user.getStaticLoopRanges(), 0) &&
         llvm::all_of(user.getBlock()->without_terminator(),
                      [](Operation &inner) {
                        return isa<cf::AssertOp>(inner) ||
                               (isScalarOp(&inner) && !mayDivideByZero(&inner));
                      });
}

/// The `group` of loops of `sizes` that read `field` through `map`, or 0 if
/// they do not run through the GEMM's result in order.
static int64_t findGroup(const Field &field, AffineMap map,
                         ArrayRef<int64_t> sizes) {
  std::optional<SmallVector<unsigned>> omitted =
      LoopIndices::findOmitted(map, sizes);
  if (!omitted)
    return 0;
  // A half is repeated for both halves, by one loop of two iterations.
  if (field.distance)
    return omitted->size() == 1 && sizes[omitted->front()] == 2 &&
           multiplyStatic(sizes.drop_front(omitted->front() + 1)) ==
               field.distance;
  if (omitted->empty())
    return field.group;
  // A reduced field is repeated by the innermost loops.
  int64_t repeats = multiplyStatic(sizes.drop_front(omitted->front()));
  bool areInnermost = llvm::size(*omitted) ==
                      llvm::count_if(sizes.drop_front(omitted->front()),
                                     [](int64_t size) { return size != 1; });
  return areInnermost && repeats > 0 && field.group % repeats == 0
             ? field.group / repeats
             : 0;
}

std::optional<LoopIndices> Tracer::locate(linalg::LinalgOp user,
                                          AffineMap order, int64_t &group,
                                          Value &source) {
  AffineMap toLoops = inversePermutation(order);
  SmallVector<int64_t> sizes =
      applyPermutationMap<int64_t>(order, user.getStaticLoopRanges());
  SetVector<int64_t> groups;
  for (OpOperand *input : user.getDpsInputOperands()) {
    if (!fields.contains(input->get()))
      continue;
    AffineMap map = user.getMatchingIndexingMap(input).compose(toLoops);
    if (!readsWhole(map, getShape(input->get())))
      return std::nullopt;
    groups.insert(findGroup(fields[input->get()], map, sizes));
    source = fields[input->get()].source;
  }
  if (groups.size() != 1 || groups.front() == 0)
    return std::nullopt;
  group = groups.front();
  return LoopIndices::locate(op.getContext(), sizes, group, shape);
}

LogicalResult Tracer::takeLinalg(linalg::LinalgOp user) {
  bool reduces = user.getNumReductionLoops() > 0;
  if (!canHold(user) || (!reduces && !isElementwise(user)))
    return failure();
  // An elementwise op's loops are taken in the order of its result.
  AffineMap order =
      reduces ? draft.b.getMultiDimIdentityMap(user.getNumLoops())
              : user.getMatchingIndexingMap(user.getDpsInitOperand(0));
  int64_t group;
  Value source;
  std::optional<LoopIndices> loops = locate(user, order, group, source);
  if (!loops)
    return failure();
  if (reduces)
    return takeReduction(user, *loops, source);
  Value element = compute(user, *loops, inversePermutation(order));
  fields[user->getResult(0)] = {element, user->getResult(0), group};
  return success(element != nullptr);
}

static std::optional<ReduceKind> getKind(Operation *combiner) {
  if (isa<arith::AddFOp>(combiner))
    return ReduceKind::Sum;
  if (isa<arith::MaximumFOp>(combiner))
    return ReduceKind::Max;
  if (isa<arith::MinimumFOp>(combiner))
    return ReduceKind::Min;
  return std::nullopt;
}

/// The block of partial results for a reduction over the loops `reduced`, if
/// those are all of the columns, all of the rows, or both.
static std::optional<Coord> findPartialBlock(const LoopIndices &loops,
                                             ArrayRef<unsigned> reduced) {
  // For the rows and then the columns, whether a loop is reduced, and is kept.
  bool isReduced[2] = {}, isKept[2] = {};
  for (auto [loop, size, index] : llvm::enumerate(loops.sizes, loops.indices))
    for (bool ofColumns : {false, true})
      if (size != 1 &&
          (!index || index.isFunctionOfDim(loops.rank - 1) == ofColumns))
        (llvm::is_contained(reduced, loop) ? isReduced : isKept)[ofColumns] =
            true;
  if ((isReduced[0] && isKept[0]) || (isReduced[1] && isKept[1]))
    return std::nullopt;
  return Coord{isReduced[0] ? kReducedRows : 1,
               isReduced[1] ? kPartialColumns : 1};
}

/// The loops that `user` reduces, if a `reduce` can combine its terms.
static SmallVector<unsigned> findReduced(linalg::LinalgOp user,
                                         const LoopIndices &loops) {
  OpOperand *init = user.getDpsInitOperand(0);
  AffineMap map = user.getMatchingIndexingMap(init);
  SmallVector<Combiner> combiners = matchCombiners(user);
  if (!loops.isWhole || combiners.empty() || !combiners[0].type.isF32() ||
      !getKind(combiners[0].op) || !readsWhole(map, getShape(init->get())))
    return {};
  return LoopIndices::findOmitted(map, loops.sizes)
      .value_or(SmallVector<unsigned>());
}

static Value skipWidening(Value value) {
  auto widen = value.getDefiningOp<arith::ExtFOp>();
  return widen ? widen.getIn() : value;
}

ReduceOp Tracer::reduceRows(linalg::LinalgOp user, Value term) {
  ImplicitLocOpBuilder &b = draft.b;
  b.setLoc(user.getLoc());
  AffineMap all = b.getMultiDimIdentityMap(user.getNumLoops());
  int64_t group;
  Value source;
  std::optional<LoopIndices> loops = locate(user, all, group, source);
  if (!canHold(user) || !loops || user.hasDynamicShape() ||
      !term.getType().isF32() ||
      !(findPartialBlock(*loops, findReduced(user, *loops)) ==
        Coord{kReducedRows, 1}))
    return nullptr;
  Value element = compute(user, *loops, all, term);
  if (!element || (looksAround && !isa<GemmOp>(op)))
    return nullptr;
  ReduceKind kind = *getKind(matchCombiners(user)[0].op);
  // A mean and a variance need the same sum.
  for (ReduceOp total : rowTotals)
    if (total.getKind() == kind &&
        skipWidening(total.getInput()) == skipWidening(element))
      return total;
  return rowTotals.emplace_back(
      ReduceOp::create(b, kind, element, kReducedRows, 1));
}

LogicalResult Tracer::takeReduction(linalg::LinalgOp user,
                                    const LoopIndices &loops, Value source) {
  OpOperand *init = user.getDpsInitOperand(0);
  AffineMap map = user.getMatchingIndexingMap(init);
  SmallVector<unsigned> reduced = findReduced(user, loops);
  if (reduced.empty())
    return failure();
  Combiner combiner = matchCombiners(user)[0];
  ImplicitLocOpBuilder &b = draft.b;
  Value term = compute(user, loops, b.getMultiDimIdentityMap(map.getNumDims()),
                       combiner.term);
  if (!term)
    return failure();
  looksAround = true;
  auto reduce = [&](Coord block) -> Value {
    return ReduceOp::create(b, *getKind(combiner.op),
                            convertFloat(b, term, combiner.type), block.row,
                            block.column);
  };

  // Short runs of columns, such as heads, are reduced within the epilogue.
  int64_t group =
      multiplyStatic(ArrayRef(loops.sizes).drop_front(reduced.front()));
  if (isReducedWidth(group) && shape.back() % group == 0 &&
      findGroup({{}, {}, group}, map, loops.sizes) == 1) {
    Value first = read({init->get(), map}, loops);
    if (!first)
      return failure();
    fields[user->getResult(0)] = {
        combiner.finalize(b, first, reduce({1, group})), user->getResult(0),
        group};
    return success();
  }
  std::optional<Coord> block = findPartialBlock(loops, reduced);
  if (!block || block->column == 1 || !ShapedType::isStaticShape(shape) ||
      user.hasDynamicShape() || !term.getType().isF32())
    return failure();
  ending = {user, {reduce(*block)}, source};
  return success();
}

/// Looks through the reshapes that only add or drop dimensions of size 1.
static ElementInput skipUnitReshapes(ElementInput input) {
  auto [array, map] = input;
  if (!isReshape(array.getDefiningOp()))
    return input;
  Value source = array.getDefiningOp()->getOperand(0);
  auto dropUnits = [](Value value) {
    return llvm::filter_to_vector(getShape(value),
                                  [](int64_t size) { return size != 1; });
  };
  if (dropUnits(source) != dropUnits(array) ||
      llvm::count_if(getShape(source), ShapedType::isDynamic) > 1)
    return input;
  SmallVector<AffineExpr> indices;
  for (auto [index, size] : llvm::zip_equal(map.getResults(), getShape(array)))
    if (size != 1)
      indices.push_back(index);
  for (auto [dim, size] : llvm::enumerate(getShape(source)))
    if (size == 1)
      indices.insert(indices.begin() + dim,
                     getAffineConstantExpr(0, map.getContext()));
  return skipUnitReshapes(
      {source, AffineMap::get(map.getNumDims(), 0, indices, map.getContext())});
}

LogicalResult Tracer::takeScatter(simt::ScatterOp scatter) {
  Block &body = *scatter.getBody();
  Value updates = scatter.getUpdates()[0], array = scatter.getOutputs()[0],
        places = scatter.getPlaces();
  Field field = fields.lookup(updates);
  if (scatter.getUpdates().size() != 1 || scatter.getOrder() ||
      !field.element || field.group != 1 || field.distance != 0 ||
      fields.contains(array) || fields.contains(places) ||
      !llvm::hasSingleElement(body) ||
      body.back().getOperand(0) != body.getArgument(0) ||
      llvm::is_contained(getShape(updates), 0) || scatter.getDims().empty())
    return failure();
  ImplicitLocOpBuilder &b = draft.b;
  LoopIndices loops = LoopIndices::locate(op.getContext(), getShape(updates),
                                          /*group=*/1, shape);
  AffineMap toPlaces = AffineMap::getMultiDimMapWithTargets(
      getRank(updates), llvm::to_vector_of<unsigned>(scatter.getBatchDims()),
      op.getContext());

  std::tie(places, toPlaces) = skipUnitReshapes({places, toPlaces});

  // The op that computes and checks the places would take a launch of its own.
  Value found;
  auto producer = places.getDefiningOp<linalg::LinalgOp>();
  if (isElementwise(producer) && canHold(producer) && loops.compose(toPlaces) &&
      isSelected(producer, selectedOnly) &&
      llvm::none_of(producer->getOperands(),
                    [&](Value input) { return fields.contains(input); })) {
    found = compute(producer, loops,
                    inversePermutation(producer.getMatchingIndexingMap(
                                           producer.getDpsInitOperand(0)))
                        .compose(toPlaces));
    repeated = producer;
  } else {
    found = read({places, toPlaces}, loops);
  }
  if (!found)
    return failure();

  // A place of -1 gives a first index that is out of range.
  Int place = Int::fromSigned(b, found);
  SmallVector<Value> at(getRank(array));
  for (int64_t dim : llvm::reverse(scatter.getDims().drop_front())) {
    int64_t size = getShape(array)[dim];
    if (size <= 0)
      return failure();
    at[dim] = (place % size).toIndex();
    place = place / size;
  }
  at[scatter.getDims().front()] = place.toIndex();
  for (auto [dim, index] : llvm::enumerate(loops.indices)) {
    if (llvm::is_contained(scatter.getBatchDims(), int64_t(dim)))
      continue;
    if (!index)
      return failure();
    *llvm::find(at, Value()) = emitIndex(index).cast(64).toIndex();
  }
  at.insert(at.begin(), field.element);
  ending = {scatter, at, field.source};
  looksAround = true;
  return success();
}

Value Tracer::compute(linalg::LinalgOp user, const LoopIndices &loops,
                      AffineMap toLoops, Value term) {
  Block *body = user.getBlock();
  SmallVector<Value> roots{term ? term : body->back().getOperand(0)};
  for (auto check : body->getOps<cf::AssertOp>())
    roots.push_back(check.getArg());
  SetVector<Value> needed = collectOperands(body, roots);
  SmallVector<Value> arguments;
  for (OpOperand *input : user.getOpOperandsMatchingBBargs()) {
    Value &argument = arguments.emplace_back();
    if (!user.isDpsInput(input) ||
        !needed.contains(user.getMatchingBlockArgument(input)))
      continue;
    argument = fields.contains(input->get())
                   ? readField(fields[input->get()])
                   : read({input->get(),
                           user.getMatchingIndexingMap(input).compose(toLoops)},
                          loops);
    if (!argument)
      return nullptr;
  }
  auto locate = [&](linalg::IndexOp index) {
    return loops.compose(toLoops.getSliceMap(index.getDim(), 1));
  };
  if (!llvm::all_of(user.getBlock()->getOps<linalg::IndexOp>(), locate))
    return nullptr;
  auto emit = [&](Operation &inner, IRMapping &values) {
    // Whatever else a reduction computes gives way to the term, which its yield
    // then returns.
    if (inner.getNumResults() &&
        llvm::none_of(inner.getResults(),
                      [&](Value result) { return needed.contains(result); })) {
      if (term)
        values.map(inner.getResult(0), values.lookupOrDefault(term));
      return true;
    }
    auto index = dyn_cast<linalg::IndexOp>(inner);
    if (!index)
      return false;
    values.map(index.getResult(),
               emitIndex(locate(index).getResult(0)).cast(64).toIndex());
    looksAround = true;
    return true;
  };
  return draft.append(*user.getBlock(), arguments, emit)[0];
}

Value Tracer::read(ElementInput input, const LoopIndices &loops) {
  auto [array, map] = input;
  if (Value uniform = draft.readUniform(array))
    return uniform;
  if (!isScalarType(getElementTypeOrSelf(array)) ||
      !readsWhole(map, getShape(array)))
    return nullptr;
  std::optional<SmallVector<unsigned>> omitted =
      LoopIndices::findOmitted(map, loops.sizes);
  // An array that lies as the result does can pass through the staging buffers.
  bool liesAlike = loops.isWhole && omitted && omitted->empty();
  ElementInput extra{array, liesAlike ? AffineMap() : loops.compose(map)};
  if (!liesAlike && (!extra.second || !(extra.second.isProjectedPermutation() ||
                                        coversExtra(op, extra))))
    return nullptr;
  Value &element = known[extra];
  if (!element) {
    element = draft.addExtra(array);
    extras.push_back(extra);
    looksAround |= !liesAlike && !extra.second.isProjectedPermutation(
                                     /*allowZeroInResults=*/true);
  }
  return element;
}

Value Tracer::readField(const Field &field) {
  if (!field.distance)
    return field.element;
  ImplicitLocOpBuilder &b = draft.b;
  Value &other = neighbors[{field.element, field.distance}];
  if (!other)
    other = convertFloat(
        b,
        NeighborOp::create(b, convertFloat(b, field.element, b.getF32Type()),
                           field.distance),
        field.element.getType());
  looksAround = true;
  Int half = emitIndex(
      b.getAffineDimExpr(shape.size() - 1).floorDiv(field.distance) % 2);
  return arith::SelectOp::create(b, half == int64_t(field.isUpper),
                                 field.element, other);
}

Int Tracer::emitIndex(AffineExpr index) {
  ImplicitLocOpBuilder &b = draft.b;
  while (point.size() < shape.size())
    point.push_back(
        Int::fromIndex(b, IndexOp::create(b, point.size()).getResult())
            .cast(32));
  Value &value = indices[index];
  if (!value)
    value = evaluateIndex(index, point);
  return {b, value};
}
