//===- RelaxMath.cpp - Approximations that a later rounding hides ---------===//

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_RELAXMATHPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// What lies between a value and its roundings to 16 bits or fewer.
enum class Path : uint8_t {
  /// Something that a small error may change by much, or no such rounding.
  Unknown,
  /// Continuous functions.
  Smooth,
  /// Only ops that keep a relative error as it is.
  Scaling
};
} // namespace

static Path getPathThrough(Operation *op) {
  using namespace arith;
  if (isa<MulFOp, DivFOp, NegFOp, SelectOp, ExtFOp, TruncFOp, MaximumFOp,
          MinimumFOp>(op))
    return Path::Scaling;
  return isa<AddFOp, SubFOp, math::ExpOp, math::TanhOp, math::FmaOp>(op)
             ? Path::Smooth
             : Path::Unknown;
}

namespace {
struct RelaxMath : tensorcore::impl::RelaxMathPassBase<RelaxMath> {
  /// Through one use of a scalar or of a tensor.
  Path follow(OpOperand &use) const {
    Operation *user = use.getOwner(), *parent = user->getParentOp();
    if (isa<linalg::YieldOp>(user))
      return use.getOperandNumber() < parent->getNumResults()
                 ? paths.lookup(parent->getResult(use.getOperandNumber()))
                 : Path::Unknown;
    if (auto op = dyn_cast<linalg::GenericOp>(user))
      return paths.lookup(op.getMatchingBlockArgument(&use));
    if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(user))
      return paths.lookup(user->getResult(0));
    return getPathThrough(user) == Path::Unknown
               ? Path::Unknown
               : std::min(getPathThrough(user),
                          paths.lookup(user->getResult(0)));
  }

  void trace(Value value) {
    auto type = dyn_cast<FloatType>(getElementTypeOrSelf(value));
    if (!type)
      return;
    Path path = Path::Scaling;
    if (type.getWidth() > 16)
      for (OpOperand &use : value.getUses())
        path = std::min(path, follow(use));
    paths[value] = path;
  }

  /// Users come first, so that their paths are known.
  void visit(Operation &op) {
    for (Value result : op.getResults())
      trace(result);
    for (Region &region : op.getRegions())
      for (Block &block : region) {
        for (Operation &inner : llvm::reverse(block))
          visit(inner);
        for (Value argument : block.getArguments())
          trace(argument);
      }

    // A quotient is otherwise exact, and a difference of two would show that.
    Path needed = isa<arith::DivFOp>(op) ? Path::Scaling : Path::Smooth;
    if (!isa<arith::DivFOp, math::ErfOp, math::ExpOp, math::Exp2Op,
             math::RsqrtOp, math::TanhOp>(op) ||
        !isa<ContractionOp, linalg::LinalgOp>(op.getParentOp()) ||
        op.getResult(0).getType().isF64() ||
        paths.lookup(op.getResult(0)) < needed)
      return;
    auto flagged = cast<arith::ArithFastMathInterface>(op);
    op.setAttr(flagged.getFastMathAttrName(),
               arith::FastMathFlagsAttr::get(
                   op.getContext(), flagged.getFastMathFlagsAttr().getValue() |
                                        arith::FastMathFlags::afn));
  }

  void runOnOperation() override {
    visit(*getOperation());
    // Its weights are rounded to 16 bits.
    getOperation().walk([](AttentionOp op) { op.setApproximate(true); });
    paths.clear();
  }

  DenseMap<Value, Path> paths;
};
} // namespace
