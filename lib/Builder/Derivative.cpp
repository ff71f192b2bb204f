//===- Derivative.cpp - Derivatives of scalar code ------------------------===//

#include "Builder/Derivative.h"
#include "Builder/Scalars.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// The operands and the result of one op, as f32s.
struct Point {
  Real get(Value value) const {
    return {b, convertFloat(b, values.lookupOrDefault(value), b.getF32Type())};
  }
  Real operator[](unsigned operand) const {
    return get(op.getOperand(operand));
  }
  Real getResult() const { return get(op.getResult(0)); }

  ImplicitLocOpBuilder &b;
  Operation &op;
  const IRMapping &values;
};

/// Gives what one operand adds to the derivative of the result, from the
/// operand's number and its own derivative.
using Rule = Real (*)(const Point &, unsigned, Real);
} // namespace

static Real keep(const Point &, unsigned, Real slope) { return slope; }

static Real multiply(const Point &at, unsigned operand, Real slope) {
  return operand == 2 ? slope : slope * at[1 - operand];
}

/// A tie goes to the first operand.
static Real chooseExtreme(const Point &at, unsigned operand, Real slope) {
  return slope.unless((at[0] == at.getResult()) == operand, 0);
}

/// The rules use only `arith` ops, which every chip has as instructions.
static Rule findRule(Operation *op) {
  using llvm::numbers::ln2;
#define RULE(EXPRESSION)                                                       \
  [](auto) -> Rule {                                                           \
    return []([[maybe_unused]] const Point &at,                                \
              [[maybe_unused]] unsigned operand,                               \
              Real slope) -> Real { return EXPRESSION; };                      \
  }
  return llvm::TypeSwitch<Operation *, Rule>(op)
      .Case<arith::AddFOp, arith::ExtFOp, arith::TruncFOp>(
          [](auto) { return keep; })
      .Case<arith::MulFOp, math::FmaOp>([](auto) { return multiply; })
      .Case<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
            arith::MinNumFOp>([](auto) { return chooseExtreme; })
      .Case<arith::NegFOp>(RULE(-slope))
      .Case<arith::SubFOp>(RULE(operand ? -slope : slope))
      .Case<arith::DivFOp>(RULE(operand ? -slope * at.getResult() / at[1]
                                        : slope * (slope.like(1) / at[1])))
      .Case<arith::SelectOp>(RULE(slope.unless(
          Int(at.b, at.values.lookupOrDefault(at.op.getOperand(0))) ==
              operand - 1,
          0)))
      .Case<math::AbsFOp>(
          RULE(slope.unless(at[0] < 0, -slope).unless(at[0] == 0, 0)))
      .Case<math::TanhOp>(RULE(slope * at.getResult().fma(-at.getResult(), 1)))
      .Case<math::AtanOp>(RULE(slope / at[0].fma(at[0], 1)))
      .Case<math::ExpOp>(RULE(slope * at.getResult()))
      .Case<math::Exp2Op>(RULE(slope * at.getResult() * ln2))
      .Case<math::ExpM1Op>(RULE(slope * (at.getResult() + 1)))
      .Case<math::LogOp>(RULE(slope / at[0]))
      .Case<math::Log2Op>(RULE(slope / (at[0] * ln2)))
      .Case<math::Log1pOp>(RULE(slope / (at[0] + 1)))
      .Case<math::SqrtOp>(RULE(slope / (at.getResult() * 2)))
      .Case<math::RsqrtOp>(RULE(slope * at.getResult() / (at[0] * -2)))
      .Default(nullptr);
#undef RULE
}

/// Whether the result of `op` is constant between its steps.
static bool isStepwise(Operation *op) {
  return isa<arith::CmpFOp, arith::FPToSIOp, arith::FPToUIOp, math::FloorOp,
             math::CeilOp, math::TruncOp, math::RoundOp, math::RoundEvenOp,
             math::IsNaNOp, math::IsInfOp, math::IsFiniteOp>(op);
}

Derivative::Derivative(ImplicitLocOpBuilder &b, BlockArgument variable)
    : b(b), one(Real(b, emitZero(b, b.getF32Type())).like(1)),
      slopes{{variable, one}} {}

Operation *Derivative::findObstacle(BlockArgument variable) {
  DenseSet<Value> dependent{variable};
  for (Operation &op : variable.getOwner()->without_terminator()) {
    if (isStepwise(&op) || llvm::none_of(op.getOperands(), [&](Value operand) {
          return dependent.contains(operand);
        }))
      continue;
    if (!findRule(&op))
      return &op;
    dependent.insert(op.getResult(0));
  }
  return nullptr;
}

void Derivative::follow(Operation &op, const IRMapping &values) {
  Rule rule = findRule(&op);
  Value sum;
  for (OpOperand &operand : op.getOpOperands()) {
    Value slope = slopes.lookup(operand.get());
    if (!slope || !rule)
      continue;
    Real term = rule({b, op, values}, operand.getOperandNumber(), {b, slope});
    sum = sum ? term + Real(b, sum) : term;
  }
  if (sum)
    slopes[op.getResult(0)] = sum;
}

Value Derivative::getUnlessOne(Value value) const {
  Value slope = slopes.lookup(value);
  return !slope ? one.like(0) : slope == Value(one) ? Value() : slope;
}
