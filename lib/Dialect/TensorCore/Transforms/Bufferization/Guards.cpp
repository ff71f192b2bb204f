//===- Guards.cpp - Checks of what a program assumes ----------------------===//

#include "Dialect/TensorCore/Transforms/Bufferization/Bufferize.h"

#include "ABI/Limits.h"
#include "Analysis/Aliases.h"
#include "Analysis/CarriedValues.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

// `Int` comparisons are unsigned, so `x < n` also says that `x` is not
// negative.

/// Whether a product of two numbers that are not negative fits an i64.
static Int isSmallProduct(Int x, Int y) {
  if (x.getConstant())
    std::swap(x, y);
  return x <= x.like(INT64_MAX) / y.max(1);
}

void tensorcore::requireSliceFits(ImplicitLocOpBuilder &b, const Range &slice,
                                  Int size) {
  Int first = Int::fromIndex(b, slice.offset);
  Int count = Int::fromIndex(b, slice.size);
  Int step = Int::fromIndex(b, slice.stride);
  Int last = first + (count - 1) * step;
  Int fits = (count <= size) & (first < size) & (last < size);
  if (step.getConstant() != 1)
    fits = fits & isSmallProduct(count - 1, step.maxSigned(step * -1));
  host::RequireOp::create(
      b, (count == 0) | fits,
      "a slice of {} elements from {} to {} does not fit a size of {}",
      ValueRange{count, first, last, size});
}

void tensorcore::requireProduct(ImplicitLocOpBuilder &b,
                                ArrayRef<OpFoldResult> parts,
                                OpFoldResult whole) {
  if (parts.size() == 1 && isEqualConstantIntOrValue(parts[0], whole))
    return;
  SmallVector<Value> values{Int::fromIndex(b, whole)};
  Int product(b, 1, 64), fits(b, 1, 1);
  for (OpFoldResult part : parts) {
    Int size = Int::fromIndex(b, part);
    fits = fits & (size < runtime::kMaxElements);
    if (product.getConstant() != 1)
      fits = fits & isSmallProduct(product, size);
    product = product * size;
    values.push_back(size);
  }
  host::RequireOp::create(
      b, fits & (product == Int(b, values[0])),
      "cannot reshape a size of {} to " +
          llvm::join(SmallVector<StringRef>(parts.size(), "{}"), " x "),
      values);
}

namespace {
class GuardBuilder {
public:
  explicit GuardBuilder(Operation *op) : b(op->getLoc(), op) {
    b.setInsertionPointAfter(op);
  }

  void guard(cf::AssertOp op) {
    require(op.getArg(), op.getMsg(), {});
    op.erase();
  }

  void guard(memref::CastOp op) {
    auto from = dyn_cast<MemRefType>(op.getSource().getType());
    auto to = dyn_cast<MemRefType>(op.getType());
    if (!from || !to || !from.isStrided() || !to.isStrided())
      return;
    auto [strides, offset] = to.getStridesAndOffset();
    Int dense(b, 1, 64);
    for (int64_t dim : llvm::reverse(llvm::seq(to.getRank()))) {
      Int size = getSize(b, op.getSource(), dim);
      if (!to.isDynamicDim(dim))
        require(size == to.getDimSize(dim), "cannot cast a size of {} to {}",
                {size, size.like(to.getDimSize(dim))});
      bool isStatic = ShapedType::isStatic(strides[dim]);
      if (!from.getLayout().isIdentity() || isStatic) {
        Int stride = getStride(b, op.getSource(), dim);
        Int wanted = isStatic ? stride.like(strides[dim]) : dense;
        if (isStatic || to.getLayout().isIdentity())
          require((size <= 1) | (stride == wanted) | isEmpty(op.getSource()),
                  "cannot cast a stride of {} to {}", {stride, wanted});
      }
      dense = dense * size;
    }
    if (ShapedType::isStatic(offset) &&
        ShapedType::isDynamic(from.getStridesAndOffset().second)) {
      Int actual = Int::fromIndex(
          b, memref::ExtractStridedMetadataOp::create(b, op.getSource())
                 .getOffset());
      require(actual == offset, "cannot cast an offset of {} to {}",
              {actual, actual.like(offset)});
    }
  }

  void guard(memref::SubViewOp op) {
    for (auto [dim, range] :
         llvm::enumerate(getOrCreateRanges(op, b, op.getLoc())))
      requireSliceFits(b, range, getSize(b, op.getSource(), dim));
    if (llvm::any_of(op.getStaticStrides(), [](int64_t step) {
          return step == 0 || ShapedType::isDynamic(step);
        }))
      requireDistinctIfWritten(op);
  }

  void guard(memref::ReinterpretCastOp op) {
    SmallVector<Value> buffers = findBuffers(op);
    // A buffer that a region allocates and yields is not in scope outside it.
    Value whole =
        buffers.size() == 1 && buffers.front().getParentRegion()->isAncestor(
                                   op->getParentRegion())
            ? buffers.front()
            : op.getSource();
    if (!isStridedArray(op) || !isStridedArray(whole))
      return;
    require(liesWithin(b, op, whole), "the view reaches outside its buffer",
            {});
    requireDistinctIfWritten(op);
  }

  void guard(memref::ExpandShapeOp op) {
    SmallVector<OpFoldResult> shape = op.getMixedOutputShape();
    for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices()))
      requireProduct(b, ArrayRef(shape).slice(group[0], group.size()),
                     memref::getMixedSize(b, b.getLoc(), op.getSrc(), dim));
  }

  void guard(memref::CollapseShapeOp op) {
    if (op.getSrcType().getLayout().isIdentity())
      return;
    for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
      if (group.size() == 1)
        continue;
      Int wanted = getStride(b, op, dim);
      for (int64_t part : llvm::reverse(group)) {
        Int size = getSize(b, op.getSrc(), part);
        Int stride = getStride(b, op.getSrc(), part);
        require((size == 1) | (stride == wanted) | isEmpty(op.getSrc()),
                "cannot collapse a dimension whose stride is {} and not {}",
                {stride, wanted});
        wanted = wanted * size;
      }
    }
  }

private:
  void require(Value condition, const Twine &message, ValueRange values) {
    host::RequireOp::create(b, condition, message.str(), values);
  }

  void requireDistinctIfWritten(Value view) {
    if (isStridedArray(view) && getBufferUse(view).written)
      require(hasDistinctElements(b, view),
              "the view is written, but its strides make it overlap itself",
              {});
  }

  Int isEmpty(Value memref) { return hasElements(b, memref) == 0; }

  ImplicitLocOpBuilder b;
};
} // namespace

LogicalResult tensorcore::insertOverlapGuards(func::FuncOp function) {
  return success(llvm::all_of(listHostOps(function), [](Operation *op) {
    return succeeded(checkOverlap(op));
  }));
}

void tensorcore::insertGuards(func::FuncOp function) {
  for (Operation *op : listHostOps(function))
    llvm::TypeSwitch<Operation *>(op)
        .Case<cf::AssertOp, memref::CastOp, memref::SubViewOp,
              memref::ExpandShapeOp, memref::CollapseShapeOp,
              memref::ReinterpretCastOp>(
            [](auto typed) { GuardBuilder(typed).guard(typed); });
}

void tensorcore::eraseRepeatedGuards(func::FuncOp function) {
  DenseMap<Value, Block *> checked;
  function.walk([&](host::RequireOp op) {
    Block *&earlier = checked[op.getCondition()];
    if (earlier && earlier->findAncestorOpInBlock(*op))
      op.erase();
    else
      earlier = op->getBlock();
  });
}
