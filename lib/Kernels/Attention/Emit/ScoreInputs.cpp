//===- ScoreInputs.cpp - Addressing a bias and the extras -----------------===//

#include "Kernels/Attention/Emit/ScoreInputs.h"
#include "Builder/Views.h"
#include "Codegen/Fragment.h"
#include "Codegen/Repack.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

SmallVector<Value> attention::locateInput(ImplicitLocOpBuilder &b,
                                          ElementInput input,
                                          ArrayRef<Int> at) {
  SmallVector<Value> indices;
  for (AffineExpr expr : input.second.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    indices.push_back(loop ? at[loop.getPosition()].cast(64) : Int(b, 0, 64));
  }
  return indices;
}

SmallVector<Value> attention::toIndices(ArrayRef<Int> at) {
  return llvm::map_to_vector(at,
                             [](Int each) { return each.cast(64).toIndex(); });
}

ElementInput attention::orderInput(ImplicitLocOpBuilder &b,
                                   ElementInput input) {
  auto [array, map] = input;
  SmallVector<Int> sizes(4, Int(b, 1, 64)), strides = sizes;
  SmallVector<AffineExpr> indices(4, b.getAffineConstantExpr(0));
  for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
    if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
      sizes[loop.getPosition()] = getSize(b, array, int64_t(dim));
      strides[loop.getPosition()] = getStride(b, array, int64_t(dim));
      indices[loop.getPosition()] = loop;
    }
  }
  AffineMap ordered = AffineMap::get(4, 0, indices, b.getContext());
  return {map == ordered ? array : restride(b, array, sizes, strides), ordered};
}

OperandLoader attention::makeInputLoader(ImplicitLocOpBuilder &b,
                                         const Stream &stream, CopyKind engine,
                                         ElementInput input,
                                         SmallVectorImpl<Value> &aliases) {
  Value view =
      aliases.emplace_back(ensureAligned(b, orderInput(b, input).first));
  Type element = getElementTypeOrSelf(view);
  return {b, stream, engine, view,
          element.isInteger(1) ? b.getI8Type() : element};
}

SmallVector<Value> attention::locateInputTile(ElementInput input,
                                              ArrayRef<Int> at) {
  return llvm::map_to_vector(llvm::seq(at.size()), [&](size_t loop) -> Value {
    return input.second.isFunctionOfDim(loop) ? at[loop] : at[loop].like(0);
  });
}

SmallVector<Value> attention::readInputTile(ImplicitLocOpBuilder &b,
                                            ElementInput input, Value buffer,
                                            tile::FragmentType scores,
                                            bool transposed) {
  auto type = tile::FragmentType::get(
      b.getContext(), scores.getRows(), scores.getColumns(),
      cast<tile::BufferType>(buffer.getType()).getElementType(),
      scores.getWarpRows(), scores.getWarpColumns(), scores.getTogether());
  SmallVector<Value> elements =
      Fragment::unpack(
          b, tile::ReadFragmentOp::create(b, type, buffer, transposed))
          .elements;
  if (getElementTypeOrSelf(input.first).isInteger(1))
    for (Value &element : elements)
      element = Int(b, element) != 0;
  return elements;
}
