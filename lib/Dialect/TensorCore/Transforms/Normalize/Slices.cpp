//===- Slices.cpp - Slices that drop dimensions, and pads that crop -------===//
//
// A slice's type says how many dimensions it drops, but not which. MLIR guesses
// from sizes and strides, and guesses anew after each fold that refines them.
// A reshape names its dimensions, so it means the same at any time.
//
//===----------------------------------------------------------------------===//

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Groups each dimension that `reduced` lacks with the dimension before it, if
/// there is one, because the group then keeps its static stride.
static SmallVector<ReassociationIndices>
groupUnitDims(ArrayRef<int64_t> whole, ArrayRef<int64_t> reduced) {
  SmallVector<ReassociationIndices> groups(reduced.size());
  size_t kept = 0;
  for (auto [dim, size] : llvm::enumerate(whole)) {
    kept += kept < reduced.size() && size == reduced[kept];
    if (!groups.empty())
      groups[std::max<size_t>(kept, 1) - 1].push_back(int64_t(dim));
  }
  return groups;
}

static void split(ImplicitLocOpBuilder &b, tensor::ExtractSliceOp op) {
  Value whole =
      tensor::ExtractSliceOp::create(b, op.getSource(), op.getMixedOffsets(),
                                     op.getMixedSizes(), op.getMixedStrides());
  auto groups = groupUnitDims(op.getStaticSizes(), op.getType().getShape());
  replaceWithOutputs(op,
                     Value(tensor::CollapseShapeOp::create(b, whole, groups)));
}

static void split(ImplicitLocOpBuilder &b, tensor::InsertSliceOp op) {
  RankedTensorType type = op.getSourceType();
  op.getSourceMutable().set(tensor::ExpandShapeOp::create(
      b, type.clone(op.getStaticSizes()), op.getSource(),
      groupUnitDims(op.getStaticSizes(), type.getShape()), op.getMixedSizes()));
}

static void split(ImplicitLocOpBuilder &b, memref::SubViewOp op) {
  MemRefType type = op.getType();
  Value view =
      memref::SubViewOp::create(b, op.getSource(), op.getMixedOffsets(),
                                op.getMixedSizes(), op.getMixedStrides());
  view = memref::CollapseShapeOp::create(
      b, view, groupUnitDims(op.getStaticSizes(), type.getShape()));
  if (memref::CastOp::areCastCompatible(view.getType(), type))
    return replaceWithOutputs(op, b.createOrFold<memref::CastOp>(type, view));

  // The types differ in the stride of a dimension of size 1.
  auto found = memref::ExtractStridedMetadataOp::create(b, view);
  auto choose = [&](int64_t known, Value value) {
    return ShapedType::isStatic(known) ? OpFoldResult(b.getIndexAttr(known))
                                       : value;
  };
  auto [known, offset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> strides;
  for (auto [stride, value] : llvm::zip_equal(known, found.getStrides()))
    strides.push_back(choose(stride, value));
  view = memref::ReinterpretCastOp::create(b, type, view,
                                           choose(offset, found.getOffset()),
                                           getSizes(b, view), strides);
  replaceWithOutputs(op, view);
}

template <typename Slice>
static void splitAll(func::FuncOp function) {
  function.walk([](Slice op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    if (op.getSourceType().getRank() != op.getType().getRank())
      split(b, op);
  });
}

void tensorcore::splitRankReducingSlices(func::FuncOp function) {
  splitAll<tensor::ExtractSliceOp>(function);
  splitAll<tensor::InsertSliceOp>(function);
  splitAll<memref::SubViewOp>(function);
}

void tensorcore::joinRankReducingSlices(func::FuncOp function) {
  function.walk([](tensor::CollapseShapeOp op) {
    auto slice = op.getSrc().getDefiningOp<tensor::ExtractSliceOp>();
    if (!slice || isRankReducedType(op.getSrcType(), op.getType()) !=
                      SliceVerificationResult::Success)
      return;
    ImplicitLocOpBuilder b(slice.getLoc(), op);
    Value joined = tensor::ExtractSliceOp::create(
        b, op.getResultType(), slice.getSource(), slice.getMixedOffsets(),
        slice.getMixedSizes(), slice.getMixedStrides());
    replaceWithOutputs(op, joined);
    eraseIfDead(slice);
  });
  function.walk([](tensor::InsertSliceOp op) {
    auto expand = op.getSource().getDefiningOp<tensor::ExpandShapeOp>();
    if (!expand || isRankReducedType(expand.getType(), expand.getSrcType()) !=
                       SliceVerificationResult::Success)
      return;
    op.getSourceMutable().set(expand.getSrc());
    eraseIfDead(expand);
  });
}

void tensorcore::splitNegativePad(tensor::PadOp pad) {
  ImplicitLocOpBuilder b(pad.getLoc(), pad);
  SmallVector<OpFoldResult> low = pad.getMixedLowPad(),
                            high = pad.getMixedHighPad();
  auto mayCrop = [](OpFoldResult width) {
    return getConstantIntValue(width).value_or(-1) < 0;
  };
  if (llvm::none_of(llvm::concat<OpFoldResult>(low, high), mayCrop))
    return;

  auto toSize = [](Int value) { return getAsOpFoldResult(value.toIndex()); };
  SmallVector<OpFoldResult> sizes = getSizes(b, pad.getSource());
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0));
  for (size_t dim : llvm::seq(sizes.size())) {
    if (!mayCrop(low[dim]) && !mayCrop(high[dim]))
      continue;
    Int size = Int::fromIndex(b, sizes[dim]);
    Int before = Int::fromIndex(b, low[dim]);
    Int total = (before + size + Int::fromIndex(b, high[dim])).maxSigned(0);
    // The source may lie partly or wholly outside the result, on either side.
    Int begin = before.maxSigned(0).min(total);
    Int kept = (before + size).maxSigned(0).min(total) - begin;
    offsets[dim] =
        toSize((kept == 0).select(size.like(0), (before * -1).maxSigned(0)));
    sizes[dim] = toSize(kept);
    low[dim] = toSize(begin);
    high[dim] = toSize(total - begin - kept);
  }
  Value source = tensor::ExtractSliceOp::create(
      b, pad.getSource(), offsets, sizes,
      SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1)));
  auto grown = tensor::PadOp::create(b, Type(), source, low, high);
  grown.getRegion().takeBody(pad.getRegion());
  replaceWithOutputs(pad, b.createOrFold<tensor::CastOp>(pad.getType(), grown));
}
