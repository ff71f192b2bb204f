//===- LoopIndices.cpp - A consumer's loops, in a GEMM's indices ----------===//

#include "Dialect/TensorCore/Transforms/Fusion/LoopIndices.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"

using namespace mlir;
using namespace mlir::tensorcore::fusion;

int64_t tensorcore::fusion::multiplyStatic(ArrayRef<int64_t> sizes) {
  auto product = SaturatedInteger::wrap(1);
  for (int64_t size : sizes)
    product = product * SaturatedInteger::wrap(size);
  return product.asInteger();
}

LoopIndices LoopIndices::locate(MLIRContext *context, ArrayRef<int64_t> sizes,
                                int64_t group, ArrayRef<int64_t> shape) {
  LoopIndices loops{llvm::to_vector(sizes),
                    SmallVector<AffineExpr>(sizes.size()),
                    unsigned(shape.size()), group == 1};
  for (auto [size, index] : llvm::zip_equal(sizes, loops.indices))
    if (size == 1)
      index = getAffineConstantExpr(0, context);

  // The loops so far make up `inner` indices of the last dimension of `shape`.
  int64_t inner = group;
  for (size_t loop : llvm::reverse(llvm::seq(sizes.size()))) {
    int64_t size = sizes[loop];
    if (size == 1)
      continue;
    while (shape.size() > 1 && shape.back() == inner) {
      shape = shape.drop_back();
      inner = 1;
    }
    AffineExpr index =
        getAffineDimExpr(shape.size() - 1, context).floorDiv(inner);
    bool isOutermost = multiplyStatic(shape.drop_back()) == 1;
    if (isOutermost && multiplyStatic(sizes.take_front(loop)) == 1 &&
        (inner == 1 || ShapedType::isStatic(shape.back()) ||
         ShapedType::isDynamic(size))) {
      loops.indices[loop] = index;
      break;
    }
    if (ShapedType::isDynamic(size) ||
        (ShapedType::isDynamic(shape.back()) ? !isOutermost
                                             : shape.back() % (inner * size)))
      break;
    inner *= size;
    loops.indices[loop] = inner == shape.back() ? index : index % size;
  }
  return loops;
}

std::optional<SmallVector<unsigned>>
LoopIndices::findOmitted(AffineMap map, ArrayRef<int64_t> sizes) {
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  SmallVector<unsigned> taken, omitted;
  for (AffineExpr index : map.getResults())
    if (auto loop = dyn_cast<AffineDimExpr>(index);
        loop && sizes[loop.getPosition()] != 1)
      taken.push_back(loop.getPosition());
  for (unsigned loop : llvm::seq(map.getNumDims()))
    if (sizes[loop] != 1 && !map.isFunctionOfDim(loop))
      omitted.push_back(loop);
  return llvm::is_sorted(taken) ? std::optional(omitted) : std::nullopt;
}

AffineMap LoopIndices::compose(AffineMap map) const {
  SmallVector<AffineExpr> results;
  for (AffineExpr index : map.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    results.push_back(loop         ? indices[loop.getPosition()]
                      : index == 0 ? index
                                   : AffineExpr());
    if (!results.back())
      return {};
  }
  return AffineMap::get(rank, 0, results, map.getContext());
}
