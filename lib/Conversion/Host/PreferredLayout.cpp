//===- PreferredLayout.cpp - How a buffer should lie ----------------------===//

#include "Conversion/Host/PreferredLayout.h"

#include "Analysis/Aliases.h"
#include "Analysis/Alignment.h"
#include "Schedule/KernelFamily.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Row-major, except where static strides say otherwise.
static SmallVector<int64_t> getOwnOrder(MemRefType type) {
  auto order = llvm::to_vector(llvm::seq(type.getRank()));
  SmallVector<uint64_t> strides;
  for (int64_t stride : type.getStridesAndOffset().first)
    strides.push_back(ShapedType::isStatic(stride) ? std::abs(stride)
                                                   : UINT64_MAX);
  if (!type.getLayout().isIdentity())
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(strides[b], a) < std::pair(strides[a], b);
    });
  return order;
}

/// The dimensions of an operand that its op wants innermost, in that order.
static SmallVector<int64_t> getInnermost(OpOperand &operand) {
  auto op = dyn_cast<ScheduledOp>(operand.getOwner());
  return op ? KernelFamily::get(op)->getInnermostDims(operand)
            : SmallVector<int64_t>();
}

/// The same dimensions of `buffer`. None, if `view` reshapes it.
static SmallVector<int64_t> traceBack(SmallVector<int64_t> dims, Value view,
                                      Value buffer) {
  for (; view != buffer; view = view.getDefiningOp()->getOperand(0)) {
    auto slice = view.getDefiningOp<memref::SubViewOp>();
    if (auto transpose = view.getDefiningOp<memref::TransposeOp>())
      for (int64_t &dim : dims)
        dim = transpose.getPermutation().getDimPosition(dim);
    else if (slice ? slice.getDroppedDims().any()
                   : !view.getDefiningOp<memref::CastOp>())
      return {};
  }
  return dims;
}

PreferredLayout tensorcore::findPreferredLayout(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  SmallVector<int64_t> order = getOwnOrder(type);
  for (Value view : getAliases(buffer)) {
    for (OpOperand &use : view.getUses()) {
      SmallVector<int64_t> inner = traceBack(getInnermost(use), view, buffer);
      if (inner.empty())
        continue;
      llvm::erase_if(
          order, [&](int64_t dim) { return llvm::is_contained(inner, dim); });
      order.append(inner);
      int64_t row = type.getDimSize(order.back());
      bool isLong = ShapedType::isStatic(row) &&
                    row * type.getElementTypeBitWidth() >= 8 * kLongRowBytes;
      return {order, isLong ? kLineBytes : kVectorBytes};
    }
  }
  return {order, kVectorBytes};
}
