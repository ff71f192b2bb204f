//===- Parts.cpp - A slice among constants, as a concat -------------------===//
//
// The gradient of a slice is that slice among zeros, which JAX spells as a pad
// and PyTorch as an insertion. As a concat of equal parts, it can be computed
// by its readers. So the gradient of RoPE becomes one kernel, like RoPE itself.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Cost.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Rewrites `op`, whose result is `part` at `offsets` and `rest` elsewhere.
static void concatenate(Operation *op, Value part, ArrayRef<int64_t> offsets,
                        Value rest) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  if (!isIndexable(type) || !isIndexable(part.getType()) ||
      getRank(part) != type.getRank() || ShapedType::isDynamicShape(offsets))
    return;
  auto dims =
      llvm::filter_to_vector(llvm::seq(type.getRank()), [&](int64_t dim) {
        return getShape(part)[dim] != type.getDimSize(dim) ||
               offsets[dim] != 0 || type.isDynamicDim(dim);
      });
  if (dims.size() != 1)
    return;
  int64_t dim = dims[0], size = getShape(part)[dim],
          whole = type.getDimSize(dim);
  if (ShapedType::isDynamicShape({size, whole}) || whole % size != 0 ||
      offsets[dim] % size != 0 ||
      !CostModel::keepsPartsClose(type, dim, whole / size))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<Value> parts(whole / size,
                           buildSplat(b, rest, getSizes(b, part)));
  parts[offsets[dim] / size] = part;
  replaceWithOutputs(op,
                     tensor::ConcatOp::create(b, type, dim, parts).getResult());
}

void fusion::concatenateParts(Operation *function) {
  function->walk([](tensor::InsertSliceOp op) {
    auto fill = op.getDest().getDefiningOp<linalg::FillOp>();
    // A slice that is one of several is written in place.
    if (fill && op.hasUnitStride() &&
        fill.value().getType() == op.getType().getElementType() &&
        llvm::none_of(op->getUsers(), llvm::IsaPred<tensor::InsertSliceOp>))
      concatenate(op, op.getSource(), op.getStaticOffsets(), fill.value());
  });
  function->walk([](tensor::PadOp op) {
    Value rest = op.getConstantPaddingValue();
    if (rest && !op.getRegion().isAncestor(rest.getParentRegion()))
      concatenate(op, op.getSource(), op.getStaticLow(), rest);
  });
}
