//===- Reassociate.cpp - A scale and a shift for each channel -------------===//
//
// Where `reassoc` allows it, a batch norm becomes one FMA on the large tensor:
//
//   (x - mean) * rstd * weight + bias  =  x * scale + shift
//
// The scale and the shift are the same steps, applied to 1 and to 0.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Emit.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static bool mayReassociate(Operation *op) {
  return isa<arith::AddFOp, arith::DivFOp, arith::MulFOp, arith::SubFOp>(op) &&
         arith::bitEnumContainsAll(cast<arith::ArithFastMathInterface>(op)
                                       .getFastMathFlagsAttr()
                                       .getValue(),
                                   arith::FastMathFlags::reassoc |
                                       arith::FastMathFlags::contract);
}

static bool hasStep(Operation *op) {
  return isElementwise(op) && hasFormula(cast<linalg::LinalgOp>(op)) &&
         llvm::any_of(llvm::make_pointer_range(op->getRegion(0).front()),
                      mayReassociate);
}

namespace {
class Reassociation : OpFormula {
public:
  Reassociation(Extents &extents, linalg::LinalgOp op)
      : OpFormula(extents, op, [op](Operation *producer) {
          // Small ops are computed along with the scale and the shift.
          return producer->getBlock() == op->getBlock() &&
                 producer->hasOneUse() && isScalarMap(producer) &&
                 (hasStep(producer) ||
                  getRank(producer->getResult(0)) < getRank(op->getResult(0)));
        }) {}

  void run() {
    Nodes conversions, steps;
    const Node *large = results[0];
    for (; large->is<arith::ExtFOp, arith::TruncFOp>();
         large = large->operands[0])
      conversions.push_back(large);
    while (const Node *next = followStep(large))
      steps.push_back(std::exchange(large, next));
    // An FMA takes the place of two steps, which may contract to one anyway.
    if (steps.size() < 3)
      return;

    ImplicitLocOpBuilder b(op.getLoc(), op);
    const Node *scale = getConstant(b.getFloatAttr(large->type, 1)),
               *shift = getConstant(b.getFloatAttr(large->type, 0));
    for (const Node *step : llvm::reverse(steps)) {
      const Node *small = step->operands[isSmall(step->operands[1])];
      if (step->is<arith::DivFOp, arith::MulFOp>())
        scale = apply(step->op, {scale, small});
      shift = apply(step->op, {shift, small});
    }
    if (!isSmall(shift))
      return;
    Nodes operands{large, store(b, scale), store(b, shift)};
    // The formula copies an op that exists. This one goes with the old body.
    b.setInsertionPointToStart(op.getBlock());
    Value any = arith::ConstantOp::create(b, b.getZeroAttr(large->type));
    results[0] = apply(math::FmaOp::create(b, any, any, any), operands);
    for (const Node *conversion : llvm::reverse(conversions))
      results[0] = apply(conversion->op, results[0]);
    rewrite();
  }

private:
  Group getOwnLoops(const Node *node) const {
    DenseSet<unsigned> own = getLoops(node);
    return llvm::filter_to_vector<2>(
        getOrder(), [&](unsigned loop) { return own.contains(loop); });
  }

  bool isSmall(const Node *node) const {
    return loops.getSize(getOwnLoops(node)).estimate() * kMaxRepeats <
           loops.getSize(getOrder()).estimate();
  }

  /// If `node` scales or shifts a large value by a small one, returns the
  /// large.
  const Node *followStep(const Node *node) const {
    if (!node->op || !mayReassociate(node->op))
      return nullptr;
    const Node *x = node->operands[0], *y = node->operands[1];
    if (isSmall(x) && node->is<arith::AddFOp, arith::MulFOp>())
      std::swap(x, y);
    return !isSmall(x) && isSmall(y) ? x : nullptr;
  }

  /// Computes `node` in an op of its own, and reads it.
  const Node *store(ImplicitLocOpBuilder &b, const Node *node) {
    Access access;
    SmallVector<Group> dims;
    for (unsigned loop : getOwnLoops(node)) {
      dims.push_back({loop});
      access.at.push_back(loops.join(loop));
    }
    access.array = buildTensor(b, *this, node, dims);
    return read(access);
  }
};
} // namespace

void fusion::reassociate(Operation *function) {
  SmallVector<linalg::LinalgOp> ends;
  function->walk([&](linalg::LinalgOp op) {
    if (hasStep(op) && isScalarMap(op) &&
        !(op->hasOneUse() && hasStep(*op->user_begin())))
      ends.push_back(op);
  });
  if (ends.empty())
    return;
  Extents extents(function);
  for (linalg::LinalgOp op : ends)
    Reassociation(extents, op).run();
  sinkViews(function);
}
