//===- AbsorbViews.cpp - Absorbing copies into strides --------------------===//
//
// A copy is not needed if one of its two sides is a temporary that can be a
// view of the other. Then the ops that used the temporary use strides: they
// read through a transpose, or write directly into their part of a concat or a
// pad.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Aliases.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "Support/Source.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_ABSORBVIEWSPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static bool isMemRefReshape(Operation *op) {
  return isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(op);
}

static bool isMemRefView(Operation *op) {
  return isMemRefReshape(op) ||
         isa_and_present<memref::SubViewOp, memref::TransposeOp>(op);
}

/// Gives `view` the static sizes of `shape`, which an op may need for its heads
/// or its channels.
static Value castToShape(ImplicitLocOpBuilder &b, Value view,
                         ArrayRef<int64_t> shape) {
  MemRefType type =
      MemRefType::Builder(cast<MemRefType>(view.getType())).setShape(shape);
  return memref::CastOp::areCastCompatible(view.getType(), type)
             ? b.createOrFold<memref::CastOp>(type, view)
             : Value();
}

static Value collapseView(ImplicitLocOpBuilder &b, Value view,
                          ArrayRef<ReassociationIndices> groups) {
  return memref::CollapseShapeOp::isGuaranteedCollapsible(
             cast<MemRefType>(view.getType()), groups)
             ? memref::CollapseShapeOp::create(b, view, groups)
             : Value();
}

/// Applies the view `op` to a `source` with other strides. Returns null if
/// those do not allow it.
static Value repeatView(ImplicitLocOpBuilder &b, Operation *op, Value source) {
  auto type = dyn_cast<MemRefType>(op->getResult(0).getType());
  if (!type)
    return {};
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](memref::CastOp) {
        return castToShape(b, source, type.getShape());
      })
      .Case([&](memref::CollapseShapeOp join) {
        return collapseView(b, source, join.getReassociationIndices());
      })
      .Case([&](memref::ExpandShapeOp split) {
        return memref::ExpandShapeOp::create(b, type.getShape(), source,
                                             split.getReassociationIndices(),
                                             split.getMixedOutputShape());
      })
      .Case([&](memref::TransposeOp turn) {
        return memref::TransposeOp::create(b, source,
                                           turn.getPermutationAttr());
      })
      .Case([&](memref::SubViewOp slice) {
        return slice.getSourceType().getRank() == type.getRank()
                   ? memref::SubViewOp::create(
                         b, source, slice.getMixedOffsets(),
                         slice.getMixedSizes(), slice.getMixedStrides())
                   : Value();
      });
}

/// Given a view that stands for the result of the reshape `op`, returns one for
/// its source, or null.
static Value undoReshape(ImplicitLocOpBuilder &b, Operation *op, Value result) {
  auto type = dyn_cast<MemRefType>(op->getOperand(0).getType());
  if (auto split = dyn_cast<memref::ExpandShapeOp>(op))
    return collapseView(b, result, split.getReassociationIndices());
  if (auto join = dyn_cast<memref::CollapseShapeOp>(op))
    return type.hasStaticShape()
               ? memref::ExpandShapeOp::create(b, type.getShape(), result,
                                               join.getReassociationIndices())
               : Value();
  return type ? castToShape(b, result, type.getShape()) : Value();
}

/// Whether `x` and `y` are views of static slices of one array that do not
/// meet.
static bool areApart(Value x, Value y) {
  auto first = skipWholeViews(x).getDefiningOp<memref::SubViewOp>(),
       second = skipWholeViews(y).getDefiningOp<memref::SubViewOp>();
  if (!first || !second || first.getSource() != second.getSource())
    return false;
  auto endsBefore = [](memref::SubViewOp one, memref::SubViewOp other) {
    return llvm::any_of(
        llvm::zip_equal(one.getStaticOffsets(), one.getStaticSizes(),
                        one.getStaticStrides(), other.getStaticOffsets(),
                        other.getStaticStrides()),
        [](auto dim) {
          auto [offset, size, stride, start, step] = dim;
          return std::min({offset, size, start}) >= 0 && stride == 1 &&
                 step == 1 && offset + size <= start;
        });
  };
  return endsBefore(first, second) || endsBefore(second, first);
}

/// Whether `op` may read or write an element of `view`.
static bool mayAccess(Operation *op, Value view) {
  return !host::leavesArraysAlone(op) &&
         op->walk([&](Operation *inner) {
             return WalkResult(
                 success(llvm::none_of(inner->getOperands(), [&](Value each) {
                   return host::mayOverlap(each, view) && !areApart(each, view);
                 })));
           }).wasInterrupted();
}

/// Whether an op from `first` to `last`, other than `copy`, has `property`.
static bool anyBetween(Operation *first, Operation *last, Operation *copy,
                       function_ref<bool(Operation *)> property) {
  return llvm::any_of(
      llvm::make_range(first->getIterator(), std::next(last->getIterator())),
      [&](Operation &op) { return &op != copy && property(&op); });
}

/// Lists the ops that must move for `view` to exist before `point`. They must
/// have static sizes, since nothing may move above the checks of a dynamic one.
static LogicalResult findDefinitions(Value view, Operation *point,
                                     SmallVectorImpl<Operation *> &ops) {
  for (Operation *op = view.getDefiningOp();
       op && op->getBlock() == point->getBlock() && point->isBeforeInBlock(op);
       op = op->getNumOperands() ? op->getOperand(0).getDefiningOp()
                                 : nullptr) {
    bool isView = isMemRefView(op) || isa<memref::ReinterpretCastOp>(op);
    if (op->getNumOperands() != isView ||
        !(isView || isa<memref::AllocOp>(op)) ||
        (isView &&
         !cast<ShapedType>(op->getOperand(0).getType()).hasStaticShape()))
      return failure();
    ops.push_back(op);
  }
  return success();
}

namespace {
/// One attempt to replace a temporary with a view, so that `copy` is not
/// needed.
class Replacement : public OpBuilder::Listener {
public:
  Replacement(Operation *copy, Value temporary)
      : b(copy->getLoc(), copy, this), copy(copy), temporary(temporary) {}

  ~Replacement() override {
    for (Operation *op : llvm::reverse(made))
      if (op->use_empty())
        op->erase();
  }

  /// Finds the other ops that use the temporary. Fails unless they are all in
  /// the block of the copy.
  LogicalResult findUsers() {
    auto alloc = temporary.getDefiningOp<memref::AllocOp>();
    if (!alloc || alloc->getBlock() != copy->getBlock())
      return failure();
    for (SmallVector<Value> pending{temporary}; !pending.empty();)
      for (OpOperand &use : pending.pop_back_val().getUses()) {
        Operation *user = use.getOwner();
        if (user->getBlock() != copy->getBlock())
          return failure();
        if (isMemRefView(user)) {
          views.push_back(user);
          pending.push_back(user->getResult(0));
        } else if (user != copy) {
          uses.push_back(&use);
        }
      }
    llvm::sort(uses, [](OpOperand *x, OpOperand *y) {
      return x->getOwner() != y->getOwner() &&
             x->getOwner()->isBeforeInBlock(y->getOwner());
    });
    return success(!uses.empty());
  }

  Operation *getFirstUser() const { return uses.front()->getOwner(); }
  Operation *getLastUser() const { return uses.back()->getOwner(); }

  /// Repeats the temporary's views on `view`, and checks that their users
  /// accept the new strides.
  LogicalResult prepare(Value view, Operation *point) {
    if (!view)
      return failure();
    replacements[temporary] =
        castToShape(b, view, cast<ShapedType>(temporary.getType()).getShape());
    for (Operation *op : views) {
      b.setInsertionPoint(op->isBeforeInBlock(point) ? point : op);
      if (Value source = replacements[op->getOperand(0)])
        replacements[op->getResult(0)] = repeatView(b, op, source);
    }
    return success(llvm::all_of(uses, [&](OpOperand *use) {
      Value own = replacements[use->get()];
      return own && accepts(*use, cast<MemRefType>(own.getType()));
    }));
  }

  void commit() {
    for (OpOperand *use : uses) {
      use->set(replacements[use->get()]);
      if (isa<ScheduledOp>(use->getOwner()))
        explain(use->getOwner(), "fused", "the {0} at {1}, as strides",
                isa<memref::CopyOp>(copy) ? "copy" : "transpose",
                formatLocation(copy->getLoc()));
    }
    copy->erase();
    for (Operation *op : llvm::reverse(views))
      op->erase();
    temporary.getDefiningOp()->erase();
  }

  ImplicitLocOpBuilder b;
  SmallVector<OpOperand *> uses;

private:
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    made.push_back(op);
  }

  /// Whether the view costs its user no more than the copy would.
  bool accepts(OpOperand &use, MemRefType type) const {
    SmallVector<int64_t> strides = type.getStridesAndOffset().first;
    auto isContiguousAmongLast = [&](size_t count) {
      return strides.empty() ||
             llvm::is_contained(
                 ArrayRef(strides).take_back(std::min(count, strides.size())),
                 1);
    };
    Operation *user = use.getOwner();
    bool isAlone = uses.size() == 1;
    auto op = dyn_cast<ScheduledOp>(user);
    if (!op)
      return isa<linalg::LinalgOp, memref::CopyOp>(user) &&
             (isContiguousAmongLast(1) ||
              (isAlone && !isa<linalg::FillOp>(user)));
    // An operand whose rows are not contiguous is repacked, by the same copy.
    if (use.getOperandNumber() < op.getNumMmaOperands())
      return isAlone || (isa<GemmOp>(user) && isContiguousAmongLast(2)) ||
             (isa<AttentionLikeOp>(user) && isContiguousAmongLast(1));
    if (!op.isDpsInit(&use))
      return isContiguousAmongLast(1);
    return !readsOperand(use) &&
           (op.getNumDpsInits() > 1
                ? isContiguousAmongLast(1)
                : op.writesAnyOrder() || isContiguousAmongLast(2));
  }

  Operation *copy;
  Value temporary;
  /// The views of the temporary, each after its source.
  SmallVector<Operation *> views;
  DenseMap<Value, Value> replacements;
  SmallVector<Operation *> made;
};
} // namespace

/// Makes the ops that read the copy's target read a view of its source.
/// Dimension i of the target is `order[i]` of the source.
static LogicalResult absorbIntoReaders(Operation *copy,
                                       ArrayRef<int64_t> order) {
  Value source = copy->getOperand(0), target = copy->getOperand(1);
  Replacement replacement(copy, target);
  if (host::mayOverlap(source, target) || failed(replacement.findUsers()) ||
      replacement.getFirstUser()->isBeforeInBlock(copy) ||
      anyBetween(copy, replacement.getLastUser(), copy,
                 [&](Operation *op) {
                   return host::mayWrite(op, {source, target});
                 }) ||
      failed(replacement.prepare(permute(replacement.b, source, order), copy)))
    return failure();
  replacement.commit();
  return success();
}

/// Makes the ops that write the copy's source write a view of its target.
static LogicalResult absorbIntoWriters(Operation *copy,
                                       ArrayRef<int64_t> order) {
  Value temporary = copy->getOperand(0), target = copy->getOperand(1);
  SmallVector<Operation *> reshapes, definitions;
  while (isMemRefReshape(temporary.getDefiningOp()))
    temporary = reshapes.emplace_back(temporary.getDefiningOp())->getOperand(0);
  Replacement replacement(copy, temporary);
  if (host::mayOverlap(temporary, target) || failed(replacement.findUsers()))
    return failure();
  Operation *first = replacement.getFirstUser(),
            *last = replacement.getLastUser();
  auto touchesTarget = [&](Operation *op) { return mayAccess(op, target); };
  if (copy->isBeforeInBlock(first) || touchesTarget(first) ||
      (copy->isBeforeInBlock(last) &&
       anyBetween(copy, last, copy, [&](Operation *op) {
         return host::mayWrite(op, temporary) ||
                (host::mayWrite(op, target) && touchesTarget(op));
       })))
    return failure();
  // Either the target moves up to the writer, or a lone writer moves down.
  bool hoists = succeeded(findDefinitions(target, first, definitions)) &&
                !anyBetween(first, copy, copy, touchesTarget);
  SetVector<Value> inputs(first->operand_begin(), first->operand_end());
  getUsedValuesDefinedAbove(first->getRegions(), inputs);
  if (!hoists &&
      (replacement.uses.size() > 1 ||
       !isa<DestinationStyleOpInterface>(first) ||
       cast<DestinationStyleOpInterface>(first).getNumDpsInits() > 1 ||
       anyBetween(first->getNextNode(), copy, copy, [&](Operation *op) {
         return host::mayWrite(op, inputs.getArrayRef());
       })))
    return failure();
  if (hoists)
    for (Operation *op : llvm::reverse(definitions))
      op->moveBefore(first);
  Operation *point = hoists ? first : copy;
  replacement.b.setInsertionPoint(point);
  Value view = permute(replacement.b, target, invertPermutationVector(order));
  for (Operation *reshape : reshapes)
    view = view ? undoReshape(replacement.b, reshape, view) : view;
  if (failed(replacement.prepare(view, point)))
    return failure();
  if (!hoists)
    first->moveBefore(copy);
  replacement.commit();
  return success();
}

/// If `op` copies a whole memref to another, perhaps transposed, gives for each
/// dimension of the target the dimension of the source.
static std::optional<SmallVector<int64_t>> getCopyOrder(Operation *op) {
  if ((!isa<memref::CopyOp>(op) && !isCopy(op)) ||
      !llvm::all_of(op->getOperandTypes(), [](Type type) {
        auto memref = dyn_cast<MemRefType>(type);
        return memref && memref.isStrided() && !memref.getMemorySpace();
      }))
    return std::nullopt;
  auto copy = dyn_cast<linalg::LinalgOp>(op);
  if (!copy)
    return llvm::to_vector(llvm::seq(getRank(op->getOperand(0))));
  AffineMap map = getInputMap(copy, copy.getDpsInputOperand(0));
  if (!map.isPermutation())
    return std::nullopt;
  map = inversePermutation(map);
  return llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned dim) {
    return int64_t(map.getDimPosition(dim));
  });
}

namespace {
struct AbsorbViews : tensorcore::impl::AbsorbViewsPassBase<AbsorbViews> {
  void runOnOperation() override {
    for (Operation *copy :
         collectHostOps<Operation *>(getOperation(), [](Operation *op) {
           return getCopyOrder(op).has_value();
         })) {
      SmallVector<int64_t> order = *getCopyOrder(copy);
      // A copy that keeps the order is there to make its target dense.
      if (llvm::is_sorted(order) || failed(absorbIntoReaders(copy, order)))
        (void)absorbIntoWriters(copy, order);
    }
  }
};
} // namespace
