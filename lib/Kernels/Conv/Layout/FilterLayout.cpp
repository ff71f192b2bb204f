//===- FilterLayout.cpp - Filters in the form that kernels want -----------===//

#include "ABI/Limits.h"
#include "Analysis/Constants.h"
#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Hardware/SharedTile.h"
#include "Kernels/Conv/Layout/Widening.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

FilterLayout::FilterLayout(const Convolution &conv) : conv(conv) {
  for (int64_t dim : llvm::seq(conv.getRank()))
    packedShape.push_back(conv.getDim(Convolution::Filter, dim).getSize());
  sizes = {conv.groups, 1, conv.getGroupChannels(Convolution::Output)};
  sizes.append(packedShape.begin() + 1, packedShape.end());
}

void FilterLayout::mergeGroups(int64_t count) {
  sizes[0] /= count;
  sizes[1] = count;
  packedShape.back() *= count;
}

IntegerSet FilterLayout::getDiagonal() const {
  auto findBlock = [&](int64_t dim, Convolution::Role role) {
    return getAffineDimExpr(dim, conv.op->getContext())
        .floorDiv(conv.getGroupChannels(role));
  };
  return IntegerSet::get(conv.getRank(), 0,
                         findBlock(0, Convolution::Output) -
                             findBlock(conv.getRank() - 1, Convolution::Image),
                         /*eqFlags=*/true);
}

void FilterLayout::unrollLastAxis(int64_t channels) {
  unrolledChannels = channels;
  packedShape.back() = std::exchange(packedShape.end()[-2], 1) * channels;
}

void FilterLayout::putOutputsLast() {
  order = FilterOrder::HWIO;
  std::rotate(packedShape.begin(), packedShape.begin() + 1, packedShape.end());
}

SmallVector<int64_t> FilterLayout::getStoredShape() const {
  SmallVector<int64_t> shape = packedShape;
  int64_t bits =
      getBufferType(conv.arrays[conv.roles[1]]).getElementTypeBitWidth();
  shape.back() = llvm::alignTo(shape.back(), kVectorBytes * 8 / bits);
  return shape;
}

int64_t FilterLayout::countBytes(int64_t elementBytes) const {
  return llvm::alignTo(llvm::product_of(getStoredShape()) * elementBytes,
                       int64_t(runtime::kWorkspaceAlignment));
}

SmallVector<int64_t> FilterLayout::getStrides() const {
  SmallVector<int64_t> strides = computeStrides(getStoredShape());
  if (order == FilterOrder::HWIO)
    std::rotate(strides.begin(), strides.end() - 1, strides.end());
  if (unrolledChannels)
    strides.end()[-2] = *unrolledChannels;
  // The next group's block is further down, and further right.
  int64_t down = sizes[2] * strides[0];
  strides.insert(strides.begin(), {sizes[1] * down, down + sizes.back()});
  return strides;
}

Value FilterLayout::splitGroups(ImplicitLocOpBuilder &b, Value filter) const {
  filter = permuteView(b, filter, conv.getOrder(Convolution::Filter));
  return splitView(b, splitView(b, filter, 0, conv.groups), 0, sizes[0]);
}

Value FilterLayout::findIn(ImplicitLocOpBuilder &b, Value stored) const {
  return memref::ReinterpretCastOp::create(
      b, stored, b.getIndexAttr(0),
      getAsIndexOpFoldResult(b.getContext(), sizes),
      getAsIndexOpFoldResult(b.getContext(), getStrides()));
}

Value FilterLayout::trim(ImplicitLocOpBuilder &b, Value stored) const {
  if (packedShape == getStoredShape())
    return stored;
  return sliceView(b, stored,
                   getAsIndexOpFoldResult(b.getContext(), packedShape));
}

Value FilterLayout::packConstant(ImplicitLocOpBuilder &b) const {
  Value filter = conv.arrays[Convolution::Filter];
  auto type = cast<MemRefType>(filter.getType());
  ConstantArray from = *ConstantArray::get(filter);
  int64_t bytes = type.getElementTypeBitWidth() / 8;

  SmallVector<int64_t> own = applyPermutation(
      computeStrides(type.getShape()), conv.getOrder(Convolution::Filter));
  int64_t down = sizes[2] * own[0];
  own.insert(own.begin(), {sizes[1] * down, down});
  SmallVector<int64_t> shape = getStoredShape(), packed = getStrides(),
                       dense = computeStrides(sizes);
  std::vector<char> to(llvm::product_of(shape) * bytes);
  for (int64_t index : llvm::seq(type.getNumElements())) {
    SmallVector<int64_t> at = delinearize(index, dense);
    llvm::copy(from[linearize(at, own)], &to[linearize(at, packed) * bytes]);
  }
  return from.derive(b, "_packed", type.clone(shape), to);
}

Value FilterLayout::pack(ImplicitLocOpBuilder &b) const {
  Value filter = conv.arrays[Convolution::Filter];
  if (ConstantArray::get(filter))
    return trim(b, packConstant(b));
  Type element = getElementTypeOrSelf(filter);
  Value stored =
      memref::AllocOp::create(b, MemRefType::get(getStoredShape(), element));
  if (llvm::product_of(packedShape) > llvm::product_of(sizes))
    setTopic(buildZeros(b, stored), "pack filter");
  setTopic(linalg::CopyOp::create(b, splitGroups(b, filter), findIn(b, stored)),
           "pack filter");
  return trim(b, stored);
}

Value FilterLayout::unpackAfter(ImplicitLocOpBuilder &b,
                                Type accumulator) const {
  Value stored = memref::AllocOp::create(
      b, MemRefType::get(getStoredShape(), accumulator));
  emitEpilogueAfter(b, conv.op, accumulator, "unpack filter",
                    [&](Value accumulators) {
                      return linalg::CopyOp::create(
                          b, findIn(b, stored), splitGroups(b, accumulators));
                    });
  return trim(b, stored);
}
