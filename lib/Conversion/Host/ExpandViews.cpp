//===- ExpandViews.cpp - Slices and reshapes as sizes and strides ---------===//

#include "Builder/Views.h"
#include "Conversion/Host/HostFunction.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
struct ViewLayout {
  Int offset;
  SmallVector<Int> sizes = {}, strides = {};
};
} // namespace

static void describeView(ImplicitLocOpBuilder &b, memref::SubViewOp op,
                         ViewLayout &layout) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [dim, range] :
       llvm::enumerate(getOrCreateRanges(op, b, op.getLoc()))) {
    Int stride = getStride(b, op.getSource(), dim);
    layout.offset = layout.offset + Int::fromIndex(b, range.offset) * stride;
    if (dropped[dim])
      continue;
    layout.sizes.push_back(Int::fromIndex(b, range.size));
    layout.strides.push_back(Int::fromIndex(b, range.stride) * stride);
  }
}

static void describeView(ImplicitLocOpBuilder &b, memref::ExpandShapeOp op,
                         ViewLayout &layout) {
  for (OpFoldResult size : op.getMixedOutputShape())
    layout.sizes.push_back(Int::fromIndex(b, size));
  layout.strides.assign(layout.sizes.size(), Int(b, 1, 64));
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    Int stride = getStride(b, op.getSrc(), dim);
    for (int64_t part : llvm::reverse(group)) {
      layout.strides[part] = stride;
      stride = stride * layout.sizes[part];
    }
  }
}

static void describeView(ImplicitLocOpBuilder &b, memref::CollapseShapeOp op,
                         ViewLayout &layout) {
  for (ArrayRef<int64_t> group : op.getReassociationIndices()) {
    // The stride is that of the last dimension that has more than one element.
    Int size = getSize(b, op.getSrc(), group[0]);
    Int stride = getStride(b, op.getSrc(), group[0]);
    for (int64_t part : group.drop_front()) {
      Int inner = getSize(b, op.getSrc(), part);
      size = size * inner;
      stride = (inner == 1).select(stride, getStride(b, op.getSrc(), part));
    }
    layout.sizes.push_back(size);
    layout.strides.push_back(stride);
  }
}

template <typename View>
static void expandView(View op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value source = op.getViewSource();
  ViewLayout layout{Int::fromIndex(
      b, memref::ExtractStridedMetadataOp::create(b, source).getOffset())};
  describeView(b, op, layout);

  auto choose = [&](int64_t known, Int computed) -> OpFoldResult {
    if (ShapedType::isStatic(known))
      return b.getIndexAttr(known);
    return computed.toIndex();
  };
  MemRefType type = op.getType();
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes, strides;
  for (int64_t dim : llvm::seq(type.getRank())) {
    sizes.push_back(choose(type.getDimSize(dim), layout.sizes[dim]));
    strides.push_back(choose(knownStrides[dim], layout.strides[dim]));
  }
  op.replaceAllUsesWith(
      memref::ReinterpretCastOp::create(
          b, type, source, choose(knownOffset, layout.offset), sizes, strides)
          .getResult());
  op.erase();
}

void tensorcore::expandViews(Operation *function) {
  function->walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<memref::SubViewOp, memref::ExpandShapeOp,
              memref::CollapseShapeOp>([](auto view) { expandView(view); });
  });
}
