//===- ScoreInputs.cpp - Addressing a bias and the extras -----------------===//

#include "Kernels/Attention/Emit/ScoreInputs.h"
#include "Builder/Views.h"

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
