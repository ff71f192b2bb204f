//===- Ranges.cpp - The sizes that a dimension may have -------------------===//

#include "Dialect/TensorCore/IR/Ranges.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;

static SizeRange getSizeRange(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return {*constant, *constant};
  auto read = cast<Value>(size).getDefiningOp<ShapedDimOpInterface>();
  if (std::optional<int64_t> dim =
          read ? getConstantIntValue(read.getDimension()) : std::nullopt)
    if (auto type = dyn_cast<ShapedType>(read.getShapedValue().getType());
        type && type.hasRank() && *dim >= 0 && *dim < type.getRank())
      return getRange(OperandDim{read.getShapedValue(), *dim});
  return {};
}

SizeRange tensorcore::getRange(OperandDim at) {
  if (ShapedType::isStatic(at.getSize()))
    return {at.getSize(), at.getSize()};
  if (auto argument = dyn_cast<BlockArgument>(at.array))
    for (RangeAttr range : getDeclaredRanges(argument))
      if (range.getDim() == at.dim)
        return {range.getMin(), range.getMax()};
  if (auto alloc = at.array.getDefiningOp<memref::AllocOp>())
    return getSizeRange(alloc.getMixedSizes()[at.dim]);
  if (auto view = at.array.getDefiningOp<memref::SubViewOp>();
      view && view.getDroppedDims().none())
    return getSizeRange(view.getMixedSizes()[at.dim]);
  if (auto view = at.array.getDefiningOp<memref::CastOp>();
      view && isa<MemRefType>(view.getSource().getType()))
    return getRange(OperandDim{view.getSource(), at.dim});
  if (auto view = at.array.getDefiningOp<memref::ReinterpretCastOp>())
    return getSizeRange(view.getMixedSizes()[at.dim]);
  if (auto view = at.array.getDefiningOp<memref::TransposeOp>())
    return getRange(
        OperandDim{view.getIn(), view.getPermutation().getDimPosition(at.dim)});
  SizeRange range;
  if (auto view = at.array.getDefiningOp<memref::CollapseShapeOp>()) {
    range = {1, 1};
    SmallVector<ReassociationIndices> groups = view.getReassociationIndices();
    for (int64_t dim : groups[at.dim])
      range = range * getRange(OperandDim{view.getSrc(), dim});
  }
  return range;
}
