//===- Arrangement.cpp - From loops to an op's dimensions -----------------===//

#include "Builder/Arrangement.h"
#include "Builder/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;

Arrangement::Arrangement(AffineMap map, ArrayRef<Group> groups) : splits(1) {
  for (const Group &group : groups) {
    ReassociationIndices joined;
    for (unsigned loop : group)
      for (auto [dim, index] : llvm::enumerate(map.getResults()))
        if (index.isFunctionOfDim(loop)) {
          joined.push_back(int64_t(order.size()));
          order.push_back(int64_t(dim));
        }
    if (!joined.empty()) {
      if (!joins.empty())
        splits.emplace_back();
      joins.push_back(joined);
    }
    splits.back().push_back(int64_t(present.size()));
    present.push_back(!joined.empty());
  }

  // A dimension of size 1 stays next to its neighbor, so that it causes no
  // transpose.
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    if (!isa<AffineConstantExpr>(index))
      continue;
    int64_t at = dim == 0 ? 0 : llvm::find(order, dim - 1) - order.begin() + 1;
    order.insert(order.begin() + at, int64_t(dim));
    for (ReassociationIndices &joined : joins) {
      int64_t first = joined.front(), last = joined.back();
      if (first <= std::max<int64_t>(0, at - 1) && at - 1 <= last)
        joined.push_back(last + 1);
      else if (first >= at)
        llvm::for_each(joined, [](int64_t &each) { ++each; });
    }
  }
}

bool Arrangement::isPossible(Value array) const {
  if (isa<TensorType>(array.getType()))
    return true;
  if (!cast<MemRefType>(array.getType()).isStrided())
    return false;
  Block scratch;
  ImplicitLocOpBuilder b(array.getLoc(), array.getContext());
  b.setInsertionPointToEnd(&scratch);
  Value view =
      permute(b, scratch.addArgument(array.getType(), b.getLoc()), order);
  return memref::CollapseShapeOp::isGuaranteedCollapsible(
      cast<MemRefType>(view.getType()), joins);
}

Value Arrangement::apply(ImplicitLocOpBuilder &b, Value array) const {
  array = reshape(b, permute(b, array, order), joins);
  if (joins.size() == present.size())
    return array;
  SmallVector<OpFoldResult> sizes = getSizes(b, array);
  for (auto [index, isPresent] : llvm::enumerate(present))
    if (!isPresent)
      sizes.insert(sizes.begin() + index, b.getIndexAttr(1));
  return reshape(b, array, splits, sizes);
}

Value Arrangement::undo(ImplicitLocOpBuilder &b, Value array,
                        ArrayRef<OpFoldResult> sizes) const {
  array = reshape(b, reshape(b, array, splits), joins,
                  applyPermutation(sizes, order));
  return permute(b, array, invertPermutationVector(order));
}
