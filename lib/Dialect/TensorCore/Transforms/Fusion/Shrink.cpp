//===- Shrink.cpp - Computing only the slices that are used ---------------===//
//
// The ops are visited from the last to the first. An op that shrinks slices its
// own inputs, so their producers may shrink in turn.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Attention.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Formula/Emit.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

namespace {
/// The indices that are used of one dimension.
struct Selection {
  /// What `coordinate` runs through, if that is a static part of its dimension.
  static std::optional<Selection> get(const fusion::Loops &loops,
                                      const Coordinate &coordinate) {
    Linear index = loops.resolve(coordinate.index);
    if (!coordinate.size.isStatic() || !loops.getRange(index) ||
        loops.covers(index, coordinate.size))
      return std::nullopt;
    Selection selection{index.offset, {}};
    auto &runs = selection.runs;
    for (const Term &term : index.terms) {
      int64_t step = term.step.factor, size = loops.getSize(term.loop).factor;
      if (!runs.empty() && runs.back().first == step * size)
        runs.back() = {step, runs.back().second * size};
      else
        runs.emplace_back(step, size);
    }
    return selection;
  }

  bool operator==(const Selection &other) const {
    return offset == other.offset && runs == other.runs;
  }

  int64_t count() const {
    return llvm::product_of(llvm::make_second_range(runs));
  }

  /// Restricts `coordinate`, which ran through the whole dimension.
  void restrict(fusion::Loops &loops, Coordinate &coordinate) const {
    coordinate.index = offset;
    for (auto [step, size] : runs)
      coordinate.index = coordinate.index + loops.add(size).index * step;
  }

  int64_t offset;
  /// The step and the size of each loop, the outermost first.
  SmallVector<std::pair<int64_t, int64_t>, 2> runs;
};

using Selections = SmallVector<std::optional<Selection>, 4>;

/// A slice of a reshaped tensor, as an access to that tensor.
struct SliceUse : Formula {
  SliceUse(Extents &extents, tensor::ExtractSliceOp op, Value source)
      : Formula(extents, Formula::never), op(op), at(addLoops(op)),
        access(Access{op, at}) {
    while (access && access->array != source)
      access = lookThroughView(extents, loops, *access);
  }

  /// Replaces the slice with a view of `part`, which has only the `selected`
  /// indices of the source.
  void redirect(Value part, const Selections &selected) {
    for (auto [coordinate, selection] : llvm::zip_equal(access->at, selected))
      if (selection)
        coordinate = loops.join(loops.getLoops(coordinate.index));
    ImplicitLocOpBuilder b(op.getLoc(), op);
    const Node *element = read({part, access->at});
    replaceWithCasts(b, op, buildTensor(b, *this, element, getDims(at)));
  }

  tensor::ExtractSliceOp op;
  SmallVector<Coordinate, 4> at;
  std::optional<Access> access;
};

/// Each function emits the selected part of an op's result, or returns null.
struct Shrinker {
  SmallVector<Coordinate, 4> select(Formula &formula, Value result) {
    SmallVector<Coordinate, 4> at = formula.addLoops(result);
    for (auto [coordinate, selection] : llvm::zip_equal(at, selected))
      if (selection)
        selection->restrict(formula.loops, coordinate);
    return at;
  }

  /// The part of an input of which `map` picks the coordinates from `at`.
  Value slice(Formula &formula, ElementInput input, ArrayRef<Coordinate> at) {
    Access access{input.first, formula.addLoops(input.first)};
    for (auto [coordinate, index] :
         llvm::zip_equal(access.at, input.second.getResults()))
      if (auto dim = dyn_cast<AffineDimExpr>(index);
          dim && selected[dim.getPosition()])
        coordinate = at[dim.getPosition()];
    const Node *element = formula.read(access);
    return buildTensor(b, formula, element, formula.getDims(access.at));
  }

  Value buildEmpty(Formula &formula, Value like, ArrayRef<Coordinate> at) {
    return tensor::EmptyOp::create(
        b,
        llvm::map_to_vector(formula.getDims(at),
                            [&](const Group &group) {
                              return extents.build(
                                  b, formula.loops.getSize(group));
                            }),
        getElementTypeOrSelf(like));
  }

  Value shrink(linalg::LinalgOp op) {
    if (!hasFormula(op) || mayFail(op) || isa<linalg::FillOp>(op))
      return {};
    auto restrict = [&](fusion::Loops &loops,
                        MutableArrayRef<Coordinate> space) {
      AffineMap map = op.getIndexingMapsArray().back();
      for (auto [dim, selection] : llvm::enumerate(selected))
        if (selection)
          selection->restrict(loops, space[map.getDimPosition(dim)]);
    };
    OpFormula formula(extents, op, Formula::never, restrict);
    if (formula.needsInits() && !isUniform(op.getDpsInits()[0]))
      return {};
    return formula.emit(b)[0];
  }

  Value shrink(GemmOp op) {
    auto contraction = cast<ContractionOp>(*op);
    if (!isPlainGemm(op, op.getExtras().size()) ||
        contraction.readsDestination() ||
        !llvm::all_of(op.getEpilogue().getOps(), [](Operation &inner) {
          return isScalarOp(&inner) || isa<YieldOp>(inner);
        }))
      return {};
    Formula formula(extents, Formula::never);
    SmallVector<Coordinate, 4> at = select(formula, op.getC());
    SmallVector<Access, 2> factors;
    for (unsigned side : {0, 1})
      if (!isExpressible(formula.loops,
                         factors.emplace_back(Formula::locate(
                             op, side, at,
                             formula.loops.add(extents.get(
                                 Formula::getInnerDim(op, side)))))))
        return {};
    auto copy = cast<GemmOp>(b.clone(*op));
    b.setInsertionPoint(copy);
    for (auto [side, access] : llvm::enumerate(factors)) {
      const Node *element = formula.read(access);
      copy->setOperand(
          side, buildTensor(b, formula, element, formula.getDims(access.at)));
    }
    for (auto [extra, input] :
         llvm::zip_equal(copy.getExtrasMutable(),
                         zipMaps(op.getExtras(), op.getExtraMapsAttr())))
      extra.set(slice(formula, input, at));
    copy.getCMutable().set(buildEmpty(formula, op.getC(), at));
    copy->getResult(0).setType(copy.getC().getType());
    return copy->getResult(0);
  }

  Value shrink(AttentionOp op) {
    Attention attention(op);
    const std::optional<Selection> &rows = selected[Attention::Query];
    if (llvm::count(selected, std::nullopt) != 3 || !rows ||
        rows->runs.size() > 1 ||
        (!rows->runs.empty() && rows->runs[0].first != 1) ||
        op.getQueryOffsets() || op.getQueryLengths() || op.getDropout() ||
        op.getScheduleAttr() ||
        !llvm::all_of(op->getOperandTypes(), [](Type type) {
          return !isa<TensorType>(type) || isIndexable(type);
        }))
      return {};
    // A diagonal needs the corner that it is aligned to.
    int64_t queries = OperandDim{op.getOutput(), Attention::Query}.getSize();
    std::optional<Corner> corner = op.getCausal();
    bool isSquare = !attention.isRagged() &&
                    OperandDim{op.getKey(), 2}.getSize() == queries;
    bool keepsFirst = rows->offset == 0,
         keepsLast = rows->offset + rows->count() == queries;
    if (corner && isSquare)
      corner = keepsFirst ? Corner::UpperLeft : Corner::LowerRight;
    if (corner && !(corner == Corner::UpperLeft ? keepsFirst : keepsLast))
      return {};

    Formula formula(extents, Formula::never);
    SmallVector<Coordinate, 4> at = select(formula, op.getOutput());
    auto copy = cast<AttentionOp>(b.clone(*op));
    b.setInsertionPoint(copy);
    copy.setCausal(corner);
    copy.getQueryMutable().set(
        slice(formula, {op.getQuery(), b.getMultiDimIdentityMap(4)}, at));
    auto inputs = llvm::map_to_vector(
        attention.getScoreInputs(),
        [&](const ElementInput &input) { return slice(formula, input, at); });
    if (op.getBias())
      copy.getBiasMutable().assign(inputs[0]);
    copy.getExtrasMutable().assign(
        ArrayRef(inputs).take_back(op.getExtras().size()));
    copy.getOutputMutable().set(buildEmpty(formula, op.getOutput(), at));
    copy->getResult(0).setType(copy.getOutput().getType());
    for (Block &body : copy.getScores()) {
      b.setInsertionPointToStart(&body);
      Value query = body.getArgument(1 + Attention::Query);
      auto moved = arith::AddIOp::create(
          b, query, arith::ConstantIndexOp::create(b, rows->offset));
      query.replaceAllUsesExcept(moved, moved);
    }
    return copy->getResult(0);
  }

  ImplicitLocOpBuilder b;
  Extents &extents;
  const Selections &selected;
};
} // namespace

/// Lists the slices of `array` and of its reshapes. Fails if anything else uses
/// those. A view that is dead counts as no use.
static LogicalResult findSlices(Value array,
                                SmallVectorImpl<tensor::ExtractSliceOp> &all) {
  return success(llvm::all_of(array.getUsers(), [&](Operation *user) {
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(user)) {
      all.push_back(slice);
      return isIndexable(slice.getType());
    }
    return isReshape(user) && succeeded(findSlices(user->getResult(0), all));
  }));
}

/// Erases `op`, and the views that this makes dead on either side of it.
static void eraseWithViews(Operation *op) {
  SmallVector<Operation *> dead{op};
  for (size_t next = 0; next < dead.size(); ++next)
    llvm::append_range(dead, dead[next]->getUsers());
  SetVector<Operation *> sources;
  for (Value operand : op->getOperands())
    if (isView(operand.getDefiningOp()))
      sources.insert(operand.getDefiningOp());
  for (Operation *each : llvm::reverse(dead))
    each->erase();
  while (!sources.empty()) {
    Operation *view = sources.pop_back_val();
    if (!view->use_empty() || isa<tensor::ConcatOp, tensor::PadOp>(view))
      continue;
    if (isView(view->getOperand(0).getDefiningOp()))
      sources.insert(view->getOperand(0).getDefiningOp());
    view->erase();
  }
}

static bool shrinkToUse(Extents &extents, Operation *op) {
  Value result = op->getResult(0);
  SmallVector<tensor::ExtractSliceOp> slices;
  if (!isIndexable(result.getType()) || failed(findSlices(result, slices)))
    return false;
  std::deque<SliceUse> uses;
  Selections selected;
  for (tensor::ExtractSliceOp slice : slices) {
    SliceUse &use = uses.emplace_back(extents, slice, result);
    if (!use.access)
      return false;
    auto own = llvm::map_to_vector<4>(use.access->at, [&](auto &coordinate) {
      return Selection::get(use.loops, coordinate);
    });
    if (uses.size() == 1)
      selected = own;
    for (auto [common, each] : llvm::zip_equal(selected, own))
      if (!(common == each))
        common.reset();
  }
  // The inputs' slices may have to be copied, which a small gain would not pay.
  double share = 1;
  for (auto [dim, selection] : llvm::enumerate(selected))
    if (selection)
      share *= double(selection->count()) /
               double(OperandDim{result, int64_t(dim)}.getSize());
  if (share > 0.5)
    return false;

  Shrinker shrinker{ImplicitLocOpBuilder(op->getLoc(), op), extents, selected};
  Value part = llvm::TypeSwitch<Operation *, Value>(op)
                   .Case<AttentionOp, GemmOp, linalg::LinalgOp>(
                       [&](auto typed) { return shrinker.shrink(typed); });
  if (!part)
    return false;
  if (isa<ScheduledOp>(op))
    explain(op, "shrunk", "to the {0} that is used",
            formatShape(cast<ShapedType>(part.getType()).getShape()));
  for (SliceUse &use : uses)
    use.redirect(part, selected);
  eraseWithViews(op);
  return true;
}

void fusion::shrinkToUses(Operation *function) {
  SmallVector<Operation *> ops;
  function->walk([&](Operation *op) {
    if (isa<AttentionOp, GemmOp, linalg::LinalgOp>(op) &&
        op->getNumResults() == 1)
      ops.push_back(op);
  });
  Extents extents(function);
  bool changed = false;
  for (Operation *op : llvm::reverse(ops))
    changed |= shrinkToUse(extents, op);
  if (changed)
    sinkViews(function);
}
