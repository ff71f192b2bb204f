//===- Overlap.cpp - Views that share elements ----------------------------===//

#include "Dialect/TensorCore/Transforms/Bufferization/Bufferize.h"

#include "ABI/Limits.h"
#include "Analysis/Aliases.h"
#include "Analysis/Alignment.h"
#include "Builder/Types.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// The addresses that a nonempty view covers, in units of elements.
struct Footprint {
  struct Axis {
    /// The absolute stride, and the distance from the first element to the
    /// last.
    Int step, reach;
  };

  explicit Footprint(Int first) : begin(first), span(first.like(1)) {}

  Footprint(ImplicitLocOpBuilder &b, Value view, Int first) : Footprint(first) {
    for (int64_t dim : llvm::seq(cast<MemRefType>(view.getType()).getRank()))
      addAxis(getSize(b, view, dim), getStride(b, view, dim));
  }

  void addAxis(Int size, Int stride) {
    Int step = stride.maxSigned(stride * -1);
    axes.push_back({step, step * (size - 1)});
    begin = begin - (stride * -1).maxSigned(0) * (size - 1);
    span = span + axes.back().reach;
  }

  Int endsBy(Int place) const {
    return (begin + span - place).maxSigned(0) == 0;
  }

  /// The span that remains when strides that are multiples of `pitch` are
  /// ignored.
  Int getSpanModulo(Int pitch) const {
    Int rest = span.like(1);
    for (auto [step, reach] : axes)
      rest = rest + (step % pitch == 0).select(rest.like(0), reach);
    return rest;
  }

  /// The lowest element, and the number of elements from it to the highest.
  Int begin, span;
  SmallVector<Axis> axes;
};

/// An array that an op reads or writes.
struct ArrayUse {
  Value view;
  /// The map from the op's loops, or null unless each iteration accesses one
  /// element.
  AffineMap map = {};
  bool writes = false;
};
} // namespace

/// The footprints of `x` and `y`. Static offsets into one buffer are used where
/// possible, because they fold and addresses do not.
static std::pair<Footprint, Footprint> locate(ImplicitLocOpBuilder &b, Value x,
                                              Value y) {
  ViewOrigin from = getViewOrigin(x), to = getViewOrigin(y);
  if (from.buffer == to.buffer && ShapedType::isStatic(from.offset) &&
      ShapedType::isStatic(to.offset))
    return {{b, x, Int(b, from.offset, 64)}, {b, y, Int(b, to.offset, 64)}};
  int64_t bytes = getStoredBytes(x.getType());
  return {{b, x, getAddress(b, x) / bytes}, {b, y, getAddress(b, y) / bytes}};
}

Int tensorcore::liesWithin(ImplicitLocOpBuilder &b, Value view, Value whole) {
  auto [part, all] = locate(b, view, whole);
  Int fits = hasElements(b, whole) & (part.begin - all.begin < all.span) &
             part.endsBy(all.begin + all.span);
  // Each axis is bounded too, because its reach may have wrapped around.
  for (auto [dim, axis] : llvm::enumerate(part.axes))
    fits = fits & (getSize(b, view, int64_t(dim)) - 1 <=
                   all.span.like(runtime::kMaxElements) / axis.step.max(1));
  return fits | (hasElements(b, view) == 0);
}

Int tensorcore::hasDistinctElements(ImplicitLocOpBuilder &b, Value view) {
  Footprint own(b, view, Int(b, 0, 64));
  Int distinct(b, 1, /*bits=*/1);
  for (auto [dim, axis] : llvm::enumerate(own.axes)) {
    Int below(b, 0, 64);
    for (const Footprint::Axis &other : own.axes)
      if (&other != &axis)
        below = below +
                (other.step <= axis.step).select(other.reach, below.like(0));
    distinct = distinct &
               ((getSize(b, view, int64_t(dim)) == 1) | (below < axis.step));
  }
  return distinct | (hasElements(b, view) == 0);
}

static Int areDisjoint(const Footprint &x, const Footprint &y) {
  Int disjoint = x.endsBy(y.begin) | y.endsBy(x.begin);
  // Slices of an inner dimension interleave, and yet share nothing.
  for (const Footprint::Axis &axis :
       llvm::concat<const Footprint::Axis>(x.axes, y.axes)) {
    Int pitch = axis.step.max(1);
    Int shift = (y.begin % pitch + pitch - x.begin % pitch) % pitch;
    disjoint = disjoint | ((x.getSpanModulo(pitch) <= shift) &
                           (shift + y.getSpanModulo(pitch) <= pitch));
  }
  return disjoint;
}

/// The indices that `slice` takes along a dimension of its source.
static Footprint getIndices(ImplicitLocOpBuilder &b, memref::SubViewOp slice,
                            int64_t dim) {
  Footprint indices(Int::fromIndex(b, slice.getMixedOffsets()[dim]));
  Int size = Int::fromIndex(b, slice.getMixedSizes()[dim]);
  indices.addAxis(size, Int::fromIndex(b, slice.getMixedStrides()[dim]));
  return indices;
}

/// The subview that `view` is a cast, reshape or transpose of, or null.
static memref::SubViewOp findSlice(Value view) {
  return skipWholeViews(view).getDefiningOp<memref::SubViewOp>();
}

static Int areDisjoint(ImplicitLocOpBuilder &b, Value first, Value second) {
  auto [x, y] = locate(b, first, second);
  Int disjoint = areDisjoint(x, y);
  memref::SubViewOp one = findSlice(first), other = findSlice(second);
  if (one && other && one.getSource() == other.getSource())
    for (int64_t dim : llvm::seq(one.getSourceType().getRank())) {
      Footprint indices = getIndices(b, one, dim);
      disjoint = disjoint | areDisjoint(indices, getIndices(b, other, dim));
    }
  return disjoint | ((hasElements(b, first) & hasElements(b, second)) == 0);
}

/// The indices of an access, with 0 for each dimension of size 1.
static SmallVector<AffineExpr> getCanonicalIndices(const ArrayUse &access) {
  auto indices = llvm::to_vector(access.map.getResults());
  for (auto [index, size] :
       llvm::zip(indices, cast<MemRefType>(access.view.getType()).getShape()))
    if (size == 1)
      index = getAffineConstantExpr(0, index.getContext());
  return indices;
}

/// Whether each iteration accesses the same element through `x` and `y`, and no
/// other iteration accesses that element.
static Int areInPlace(ImplicitLocOpBuilder &b, const ArrayUse &x,
                      const ArrayUse &y) {
  if (!x.map || !y.map || !y.map.isPermutation() ||
      getCanonicalIndices(x) != getCanonicalIndices(y))
    return {b, 0, /*bits=*/1};
  if (x.view == y.view)
    return {b, 1, /*bits=*/1};
  auto [from, to] = locate(b, x.view, y.view);
  Int same = from.begin == to.begin;
  for (int64_t dim : llvm::seq(int64_t(x.map.getNumResults())))
    same = same & ((getSize(b, x.view, dim) == 1) |
                   (getStride(b, x.view, dim) == getStride(b, y.view, dim)));
  return same;
}

static SmallVector<ArrayUse> listAccesses(Operation *op) {
  SmallVector<ArrayUse> accesses;
  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    AffineMap map = AffineMap::getMultiDimIdentityMap(
        copy.getTarget().getType().hasRank()
            ? copy.getTarget().getType().getRank()
            : 0,
        op->getContext());
    accesses = {{copy.getSource(), map}, {copy.getTarget(), map, true}};
  } else if (auto passing = dyn_cast<DestinationStyleOpInterface>(op)) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    for (OpOperand &operand : op->getOpOperands())
      accesses.push_back({operand.get(),
                          structured
                              ? structured.getMatchingIndexingMap(&operand)
                              : AffineMap(),
                          passing.isDpsInit(&operand)});
    op->walk(
        [&](memref::LoadOp load) { accesses.push_back({load.getMemref()}); });
  }
  llvm::erase_if(accesses, [&](ArrayUse access) {
    return !isStridedArray(access.view) ||
           op->isAncestor(access.view.getParentBlock()->getParentOp());
  });
  return accesses;
}

LogicalResult tensorcore::checkOverlap(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<ArrayUse> accesses = listAccesses(op);
  for (const ArrayUse &result : accesses) {
    if (!result.writes)
      continue;
    SmallVector<Value> buffers = findBuffers(result.view);
    for (const ArrayUse &other : accesses) {
      if ((other.writes && &other >= &result) ||
          llvm::none_of(findBuffers(other.view), [&](Value buffer) {
            return llvm::is_contained(buffers, buffer);
          }))
        continue;
      Int inPlace = areInPlace(b, other, result);
      if (inPlace.getConstant() != 1 &&
          failed(emitRequire(b,
                             inPlace | areDisjoint(b, other.view, result.view),
                             "the result overlaps an operand")))
        return failure();
    }
  }
  return success();
}
