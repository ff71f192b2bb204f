//===- Convolution.cpp - The reference of convolutions --------------------===//

#include "Dialect/TensorCore/IR/Expansions/Convolution.h"

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Makes an array of `size` elements whose only purpose is to give a loop its
/// trip count. Nothing reads it, and it takes no memory.
static Value makeLoopBound(ImplicitLocOpBuilder &b, Value like, int64_t size) {
  OpFoldResult zero = b.getIndexAttr(0), length = b.getIndexAttr(size);
  if (isa<TensorType>(like.getType()))
    return tensor::EmptyOp::create(b, length, getElementTypeOrSelf(like));
  return memref::ReinterpretCastOp::create(b, like, zero, length, zero);
}

ConvolutionNest::ConvolutionNest(ImplicitLocOpBuilder &b,
                                 const Convolution &conv)
    : conv(conv),
      role(conv.roles[2] == Convolution::Image ? Convolution::Output
                                               : Convolution::Image) {
  using Exprs = SmallVector<AffineExpr>;
  int64_t rank = conv.getRank(), loops = 2 * rank - 1;
  Convolution::Role result = conv.roles[2];
  auto loop = [&](int64_t index) { return b.getAffineDimExpr(index); };
  Exprs own = llvm::map_to_vector(conv.getOrder(result), loop);
  Exprs summed = llvm::map_to_vector(llvm::seq(rank, loops), loop);
  auto addInput = [&](Convolution::Role of, Value array,
                      ArrayRef<AffineExpr> at) {
    inputs.push_back(array);
    maps.push_back(
        AffineMap::get(loops, 0, conv.toOwnOrder(of, at), b.getContext()));
  };
  // The divisors stay nonzero even for an array with no channels, which has no
  // elements.
  int64_t ins = std::max<int64_t>(1, conv.getGroupChannels(Convolution::Image));
  int64_t outs =
      std::max<int64_t>(1, conv.getGroupChannels(Convolution::Output));

  // The first reduction loop runs over a group's channels, or over the batch.
  Exprs input = summed, pixel = own, tap = summed;
  input.insert(input.begin() + 1, summed[0]);
  std::rotate(input.begin() + 1, input.begin() + 2, input.end());
  AffineExpr channel;
  if (result == Convolution::Output) {
    input[0] = own.back();
    addInput(Convolution::Filter, conv.arrays[Convolution::Filter], input);
    channel = own.back().floorDiv(outs) * ins + summed[0];
    if (conv.filterPacking > 1) {
      inputs.push_back(makeLoopBound(
          b, inputs[0], conv.getGroupChannels(Convolution::Image)));
      maps.push_back(AffineMap::get(loops, 0, summed[0]));
    }
  } else if (result == Convolution::Filter) {
    input.back() = own[0];
    addInput(Convolution::Output, conv.arrays[Convolution::Output], input);
    std::swap(pixel, tap);
    channel = own[0].floorDiv(outs) * ins + own.back();
  } else {
    Exprs grouped = input;
    grouped[0] = channel = own.back().floorDiv(ins) * outs + summed[0];
    grouped.back() = input.back() = own.back() % ins;
    addInput(Convolution::Filter, conv.arrays[Convolution::Filter], grouped);
    OperandDim outputs = conv.getDim(Convolution::Filter, 0);
    Value firstGroup =
        sliceAlong(b, outputs.array, outputs.dim, b.getIndexAttr(0),
                   b.getIndexAttr(conv.getGroupChannels(Convolution::Output)));
    addInput(Convolution::Filter, firstGroup, input);
  }
  maps.push_back(b.getMultiDimIdentityMap(loops).getMajorSubMap(rank));

  indices.push_back(pixel[0]);
  for (auto [index, axis] : llvm::enumerate(conv.axes)) {
    AffineExpr shift = tap[index + 1] * axis.dilation - axis.before;
    indices.push_back(role == Convolution::Image
                          ? pixel[index + 1] * axis.stride + shift
                          : pixel[index + 1] - shift);
  }
  indices.push_back(channel);
}

std::pair<Value, Value> ConvolutionNest::gather(ImplicitLocOpBuilder &b) const {
  SmallVector<Value> loops = getLoopIndices(b, maps[0].getNumDims());
  Value array = conv.arrays[role];
  Int inside(b, 1, /*bits=*/1);
  SmallVector<Value> at(indices.size());
  for (auto [ours, dim] : llvm::enumerate(conv.getOrder(role))) {
    Int index = Int::fromIndex(
        b, affine::expandAffineExpr(b, b.getLoc(), indices[ours], loops, {}));
    if (role == Convolution::Output && ours > 0 && ours <= conv.axes.size()) {
      inside = inside & (index % conv.axes[ours - 1].stride == 0);
      index = index / conv.axes[ours - 1].stride;
    }
    // The comparison is unsigned, so it also rejects a negative index.
    inside = inside & (index < Int::fromIndex(b, readSize(b, array, dim)));
    at[dim] = index.toIndex();
  }
  Value element = emitIfElse(
      b, inside,
      [&]() -> SmallVector<Value> { return {readElement(b, array, at)}; },
      [&]() -> SmallVector<Value> {
        return {emitZero(b, getElementTypeOrSelf(array))};
      })[0];
  // Padding is multiplied as zeros, but a window that does not exist adds no
  // term to a gradient.
  return {element, role == Convolution::Output ? inside : inside.like(1)};
}
