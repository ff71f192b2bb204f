//===- Signature.cpp - What callers must know of a function ---------------===//

#include "Conversion/Host/Signature.h"

#include "Analysis/Aliases.h"
#include "Analysis/Alignment.h"
#include "Builder/ArrayTypes.h"
#include "Schedule/KernelFamily.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The dimensions from the outermost to the innermost. The order is row-major,
/// except where static strides say otherwise.
static SmallVector<int32_t> getOwnOrder(MemRefType type) {
  auto order = llvm::to_vector(llvm::seq<int32_t>(type.getRank()));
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

/// The dimensions of `buffer` that `dims` of `view` stand for, or none if
/// `view` reshapes it.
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

/// The order of dimensions and the alignment with which the first
/// layout-sensitive contraction can use `buffer` without a copy. If there is no
/// such op, the order follows the buffer's type.
static std::pair<SmallVector<int32_t>, int64_t>
findPreferredLayout(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  SmallVector<int32_t> order = getOwnOrder(type);
  for (Value view : getAliases(buffer)) {
    for (OpOperand &use : view.getUses()) {
      SmallVector<int64_t> inner = traceBack(getInnermost(use), view, buffer);
      if (inner.empty())
        continue;
      llvm::erase_if(
          order, [&](int64_t dim) { return llvm::is_contained(inner, dim); });
      llvm::append_range(order, inner);
      int64_t row = type.getDimSize(order.back());
      bool isLong = ShapedType::isStatic(row) &&
                    row * type.getElementTypeBitWidth() >= 8 * kLongRowBytes;
      return {order, isLong ? kLineBytes : kVectorBytes};
    }
  }
  return {order, kVectorBytes};
}

static Argument describeArgument(BlockArgument value, bool isResult) {
  Type seen = getCallerType(value);
  Argument argument{*getArrayElementType(getElementTypeOrSelf(seen))};
  auto type = dyn_cast<MemRefType>(seen);
  if (!type) {
    argument.scalar = argument.read = argument.contiguous = true;
    return argument;
  }
  argument.shape = llvm::to_vector(type.getShape());
  argument.strides = type.getStridesAndOffset().first;
  argument.contiguous = type.getLayout().isIdentity();
  BufferUse use = getBufferUse(value);
  argument.written = use.written || isResult;
  argument.read = use.read && !isResult;
  for (RangeAttr range : getDeclaredRanges(value))
    argument.ranges.push_back({range.getDim(), range.getMin(), range.getMax()});
  std::tie(argument.order, argument.alignment) = findPreferredLayout(value);
  // The parts of a complex number are no dimension to the caller.
  llvm::erase(argument.order, type.getRank());
  return argument;
}

FailureOr<std::vector<Argument>>
tensorcore::describeArguments(func::FuncOp function, size_t resultCount) {
  std::vector<Argument> arguments;
  for (BlockArgument value : function.getArguments()) {
    if (failed(checkArgumentType(value.getLoc(), value.getType())))
      return failure();
    arguments.push_back(
        describeArgument(value, value.getArgNumber() >=
                                    function.getNumArguments() - resultCount));
  }
  return arguments;
}
