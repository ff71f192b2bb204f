//===- RelaxMath.cpp - Approximations that a later rounding hides ---------===//
//
// A value's gain bounds the factor by which its relative error grows on the way
// to its roundings to 16 bits or fewer. An op may be approximate where that
// gain is small.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Combiner.h"
#include "Builder/Math.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace mlir::tensorcore {
#define GEN_PASS_DEF_RELAXMATHPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// With this gain, an approximation's error of 2^-16 stays within half of the
/// rounding error of an f16.
static constexpr double kMaxGain = 8;

static bool onlyReshapes(Operation *op) {
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::CastOp>(
      op);
}

/// Whether `op` is a reduction that only adds or selects its terms.
static bool addsOrPicks(linalg::LinalgOp op) {
  SmallVector<Combiner> combiners = matchCombiners(op);
  return !combiners.empty() && llvm::none_of(combiners, [](Combiner each) {
    return isa<arith::MulFOp>(each.op);
  });
}

/// Whether `op` is in an attention's scores, or in the epilogue of a result in
/// 16-bit floats. So few warps run those that they cannot hide the branch of a
/// correctly rounded division.
static bool isBesideMmas(Operation &op) {
  if (isa<AttentionLikeOp>(op.getParentOp()))
    return true;
  auto parent = dyn_cast<ContractionOp>(op.getParentOp());
  return parent && op.getParentRegion() == &parent.getEpilogue() &&
         isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(parent.getC()));
}

static void addFlag(Operation &op, arith::FastMathFlags flag) {
  auto flagged = cast<arith::ArithFastMathInterface>(op);
  op.setAttr(
      flagged.getFastMathAttrName(),
      arith::FastMathFlagsAttr::get(
          op.getContext(), flagged.getFastMathFlagsAttr().getValue() | flag));
}

namespace {
/// The scalars, and the tensors of them, that are never below zero.
class Signs {
public:
  explicit Signs(Operation *root) { visit(*root); }

  /// Whether `op` is a sum whose terms cannot cancel.
  bool addsMagnitudes(Operation *op) const {
    return isa<arith::AddFOp, math::FmaOp>(op) &&
           known.contains(op->getResult(0));
  }

private:
  bool has(ValueRange values) const {
    return llvm::all_of(values, [&](Value v) { return known.contains(v); });
  }

  bool isNonNegative(OpResult result) const {
    using namespace arith;
    Operation *op = result.getOwner();
    if (APFloat constant(0.0); matchPattern(result, m_ConstantFloat(&constant)))
      return constant.isZero() || !constant.isNegative();
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      OpOperand *init = structured.getDpsInitOperand(result.getResultNumber());
      return has(structured.getMatchingYieldValue(init)->get()) &&
             (structured.getMatchingIndexingMap(init).isPermutation() ||
              has(init->get()));
    }
    if (isa<MulFOp, math::FmaOp>(op) && op->getOperand(0) == op->getOperand(1))
      return has(op->getOperands().drop_front(2));
    if (isa<SelectOp>(op))
      return has(op->getOperands().drop_front());
    if (isa<MaximumFOp>(op))
      return has(op->getOperand(0)) || has(op->getOperand(1));
    if (onlyReshapes(op))
      return has(op->getOperand(0));
    if (isa<AddFOp, MulFOp, DivFOp, ExtFOp, TruncFOp, MinimumFOp, math::FmaOp>(
            op))
      return has(op->getOperands());
    return isa<math::AbsFOp, math::ExpOp, math::Exp2Op, math::RsqrtOp,
               math::SqrtOp, UIToFPOp>(op);
  }

  void visit(Operation &op) {
    // A reduction's partial result keeps the sign of its initial value as long
    // as the terms have that sign. Only the combiner reads it, and the
    // combiner's own sign depends on the term too.
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      for (OpOperand *operand : structured.getOpOperandsMatchingBBargs())
        if (has(operand->get()) &&
            (structured.isDpsInput(operand) || addsOrPicks(structured)))
          known.insert(structured.getMatchingBlockArgument(operand));
    for (Region &region : op.getRegions())
      for (Operation &inner : region.getOps())
        visit(inner);
    for (OpResult result : op.getResults())
      if (isNonNegative(result))
        known.insert(result);
  }

  DenseSet<Value> known;
};

class Relaxer {
public:
  explicit Relaxer(Operation *root) : signs(root) {}

  /// Visits users before definitions, so that the users' gains are known.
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

    if (!isa<arith::DivFOp, math::ErfOp, math::ExpOp, math::Exp2Op,
             math::RsqrtOp, math::TanhOp>(op) ||
        !isa<AttentionLikeOp, ContractionOp, linalg::LinalgOp>(
            op.getParentOp()) ||
        op.getResult(0).getType().isF64())
      return;
    if (getOwnGain(op) <= kMaxGain)
      addFlag(op, arith::FastMathFlags::afn);
    else if (getAbsoluteError(&op) > 0)
      addFlag(op, arith::FastMathFlags::arcp | arith::FastMathFlags::reassoc);
    else if (isa<math::ExpOp, math::TanhOp>(op) ||
             (isa<arith::DivFOp>(op) && isBesideMmas(op)))
      addFlag(op, arith::FastMathFlags::arcp);
  }

private:
  double getGain(Value value) const { return gains.lookup_or(value, HUGE_VAL); }

  bool keepsRelativeError(Operation *op) const {
    using namespace arith;
    return isa<MulFOp, DivFOp, NegFOp, SelectOp, ExtFOp, TruncFOp, MaximumFOp,
               MinimumFOp, MaxNumFOp, MinNumFOp, math::AbsFOp, math::ErfOp,
               math::RsqrtOp, math::SqrtOp, math::TanhOp>(op) ||
           onlyReshapes(op) || signs.addsMagnitudes(op);
  }

  /// The gain through one use of a scalar or a tensor.
  double follow(OpOperand &use) const {
    Operation *user = use.getOwner();
    if (isa<linalg::YieldOp>(user)) {
      auto op = dyn_cast<linalg::LinalgOp>(user->getParentOp());
      return op && op.hasPureTensorSemantics() &&
                     (op.getNumReductionLoops() == 0 || addsOrPicks(op))
                 ? getGain(op->getResult(use.getOperandNumber()))
                 : HUGE_VAL;
    }
    if (auto op = dyn_cast<linalg::GenericOp>(user))
      return op.isDpsInput(&use) ||
                     op.getMatchingIndexingMap(&use).isPermutation()
                 ? getGain(op.getMatchingBlockArgument(&use))
                 : HUGE_VAL;
    return keepsRelativeError(user) ? getGain(user->getResult(0)) : HUGE_VAL;
  }

  void trace(Value value) {
    auto type = dyn_cast<FloatType>(getElementTypeOrSelf(value));
    if (!type)
      return;
    double gain = type.getWidth() <= 16 ? 1 : 0;
    if (type.getWidth() > 16)
      for (OpOperand &use : value.getUses())
        gain += follow(use);
    gains[value] = gain;
  }

  /// The gain of the error that `op` itself makes. A kernel computes `tanh(x) +
  /// 1` and `erf(x) + 1` as one function each, in a form that does not cancel.
  double getOwnGain(Operation &op) const {
    Value result = op.getResult(0);
    if (!result.getType().isF32())
      return getGain(result);
    double gain = 0;
    for (OpOperand &use : result.getUses())
      gain += matchPlusOne(use.getOwner()) == &op
                  ? getGain(use.getOwner()->getResult(0))
                  : follow(use);
    return gain;
  }

  Signs signs;
  DenseMap<Value, double> gains;
};

struct RelaxMath : tensorcore::impl::RelaxMathPassBase<RelaxMath> {
  void runOnOperation() override {
    Relaxer(getOperation()).visit(*getOperation());
    // An attention may always approximate, because it rounds P to 16 bits.
    getOperation().walk([](AttentionLikeOp op) { op.setApproximate(true); });
  }
};
} // namespace
