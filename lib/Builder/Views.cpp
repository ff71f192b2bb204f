//===- Views.cpp - Sizes, strides and views of memrefs --------------------===//

#include "Builder/Views.h"

#include "Builder/Types.h"

using namespace mlir;
using namespace mlir::tensorcore;

bool tensorcore::isStridedArray(Value value) {
  auto type = dyn_cast<MemRefType>(value.getType());
  return type && type.isStrided() && type.getElementType().isIntOrFloat();
}

Int tensorcore::getSize(ImplicitLocOpBuilder &b, Value memref, int64_t dim) {
  int64_t rank = cast<MemRefType>(memref.getType()).getRank();
  return Int::fromIndex(
      b, memref::getMixedSize(b, b.getLoc(), memref, (dim + rank) % rank));
}

std::optional<int64_t> tensorcore::getFixedDim(memref::DimOp op) {
  auto type = dyn_cast<MemRefType>(op.getSource().getType());
  std::optional<int64_t> dim = op.getConstantIndex();
  return type && dim >= 0 && dim < type.getRank() ? dim : std::nullopt;
}

Int tensorcore::getStride(ImplicitLocOpBuilder &b, Value memref, int64_t dim) {
  auto type = cast<MemRefType>(memref.getType());
  dim = (dim + type.getRank()) % type.getRank();
  int64_t stride = type.getStridesAndOffset().first[dim];
  if (ShapedType::isStatic(stride))
    return {b, stride, 64};
  return Int::fromIndex(
      b, memref::ExtractStridedMetadataOp::create(b, memref).getStrides()[dim]);
}

Int tensorcore::getAddress(ImplicitLocOpBuilder &b, Value memref) {
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(b, memref);
  Value offset =
      memref::ExtractStridedMetadataOp::create(b, memref).getOffset();
  return Int::fromIndex(b, base) +
         Int::fromIndex(b, offset) * getStoredBytes(memref.getType());
}

Int tensorcore::hasElements(ImplicitLocOpBuilder &b, Value memref) {
  Int all(b, 1, /*bits=*/1);
  for (int64_t dim : llvm::seq(cast<MemRefType>(memref.getType()).getRank()))
    all = all & (getSize(b, memref, dim) != 0);
  return all;
}

Value tensorcore::permuteView(ImplicitLocOpBuilder &b, Value memref,
                              ArrayRef<int64_t> order) {
  if (llvm::is_sorted(order))
    return memref;
  return memref::TransposeOp::create(
      b, memref,
      AffineMapAttr::get(AffineMap::getPermutationMap(order, b.getContext())));
}

Value tensorcore::splitView(ImplicitLocOpBuilder &b, Value memref, int64_t dim,
                            int64_t outer) {
  SmallVector<int64_t> shape(cast<MemRefType>(memref.getType()).getShape());
  SmallVector<ReassociationIndices> parts;
  for (int64_t each : llvm::seq(int64_t(shape.size())))
    parts.push_back({each + (each > dim)});
  parts[dim].push_back(dim + 1);
  SmallVector<OpFoldResult> sizes =
      memref::getMixedSizes(b, b.getLoc(), memref);
  shape[dim] /= outer;
  sizes[dim] = b.getIndexAttr(shape[dim]);
  shape.insert(shape.begin() + dim, outer);
  sizes.insert(sizes.begin() + dim, b.getIndexAttr(outer));
  return memref::ExpandShapeOp::create(b, shape, memref, parts, sizes);
}

Value tensorcore::sliceView(ImplicitLocOpBuilder &b, Value memref,
                            ArrayRef<OpFoldResult> sizes,
                            ArrayRef<int64_t> offsets) {
  SmallVector<OpFoldResult> start =
      getAsIndexOpFoldResult(b.getContext(), offsets);
  start.resize(sizes.size(), b.getIndexAttr(0));
  return memref::SubViewOp::create(
      b, memref, start, sizes,
      SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1)));
}

Value tensorcore::restride(ImplicitLocOpBuilder &b, Value memref,
                           ArrayRef<Int> sizes, ArrayRef<Int> strides) {
  auto mix = [](ArrayRef<Int> values) {
    return llvm::map_to_vector(values, std::mem_fn(&Int::toMixedIndex));
  };
  return memref::ReinterpretCastOp::create(
      b, memref,
      memref::ExtractStridedMetadataOp::create(b, memref)
          .getConstifiedMixedOffset(),
      mix(sizes), mix(strides));
}

Value tensorcore::allocateRows(ImplicitLocOpBuilder &b, MemRefType like,
                               ArrayRef<OpFoldResult> sizes, Int unit) {
  SmallVector<OpFoldResult> padded(sizes);
  padded.back() =
      (Int::fromIndex(b, sizes.back()).divideCeil(unit) * unit).toMixedIndex();
  return sliceView(b,
                   memref::AllocOp::create(b, padded, like.getElementType(),
                                           like.getMemorySpace()),
                   sizes);
}

Int tensorcore::getLoopSize(ImplicitLocOpBuilder &b,
                            ArrayRef<OperandDim> loop) {
  int64_t size = getStaticSize(loop);
  return ShapedType::isStatic(size) ? Int(b, size, 64)
                                    : getSize(b, loop[0].array, loop[0].dim);
}
