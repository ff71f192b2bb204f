//===- Guards.cpp - Checks of what a program assumes ----------------------===//

#include "Guards.h"

#include "Overlap.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"
#include "tensorcore/Runtime/Call.h"
#include "tensorcore/Support/Aliases.h"
#include "tensorcore/Support/Views.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// `Int` compares without sign, so `x < n` also says that `x` is not negative.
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
         llvm::enumerate(getOrCreateRanges(op, b, op.getLoc()))) {
      Int first = Int::fromIndex(b, range.offset);
      Int count = Int::fromIndex(b, range.size);
      Int size = getSize(b, op.getSource(), dim);
      Int fits = (count <= size) & (first < size);
      Int last =
          first + multiply(count - 1, Int::fromIndex(b, range.stride), fits);
      require((count == 0) | (fits & (last < size)),
              "a slice of {} elements from {} to {} does not fit a size of {}",
              {count, first, last, size});
    }
    if (llvm::any_of(op.getStaticStrides(), [](int64_t step) {
          return step == 0 || ShapedType::isDynamic(step);
        }))
      requireDistinctIfWritten(op);
  }

  void guard(memref::ReinterpretCastOp op) {
    SmallVector<Value> buffers = findBuffers(op);
    Value whole = buffers.size() == 1 ? buffers.front() : op.getSource();
    if (!isStridedArray(op) || !isStridedArray(whole))
      return;
    require(liesWithin(b, op, whole), "the view reaches outside its buffer",
            {});
    requireDistinctIfWritten(op);
  }

  void guard(memref::ExpandShapeOp op) {
    SmallVector<OpFoldResult> shape = op.getMixedOutputShape();
    for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
      SmallVector<Value> values{getSize(b, op.getSrc(), dim)};
      Int product(b, 1, 64), fits(b, 1, 1);
      for (int64_t part : group) {
        Int size = Int::fromIndex(b, shape[part]);
        fits = fits & (size < runtime::kMaxElements);
        product = multiply(product, size, fits);
        values.push_back(size);
      }
      require(fits & (product == Int(b, values[0])),
              "cannot reshape a size of {} to " +
                  llvm::join(SmallVector<StringRef>(group.size(), "{}"), " x "),
              values);
    }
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
    tile::RequireOp::create(b, condition, message.str(), values);
  }

  void requireDistinctIfWritten(Value view) {
    if (isStridedArray(view) && getBufferUse(view).written)
      require(hasDistinctElements(b, view),
              "the view is written, but its strides make it overlap itself",
              {});
  }

  Int isEmpty(Value memref) { return hasElements(b, memref) == 0; }

  /// The signed product. Clears `fits` if it overflows.
  Int multiply(Int left, Int right, Int &fits) {
    if (left.getConstant() != 1 && right.getConstant() != 1) {
      auto wide = arith::MulSIExtendedOp::create(b, left, right);
      fits =
          fits & (Int(b, wide.getHigh()) + (Int(b, wide.getLow()) >> 63) == 0);
    }
    return left * right;
  }

  ImplicitLocOpBuilder b;
};
} // namespace

/// In order.
static SmallVector<Operation *> listHostOps(func::FuncOp function) {
  SmallVector<Operation *> hostOps;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    hostOps.push_back(op);
    return isa<func::FuncOp, scf::IfOp>(op) ? WalkResult::advance()
                                            : WalkResult::skip();
  });
  return hostOps;
}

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

void tensorcore::eraseSettledGuards(func::FuncOp function) {
  function.walk([](tile::RequireOp op) {
    if (matchPattern(op.getCondition(), m_One()))
      op.erase();
  });
}
