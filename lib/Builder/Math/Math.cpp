//===- Math.cpp - The math dialect, without a library ---------------------===//

#include "Builder/Math.h"
#include "Builder/Math/Functions.h"
#include "Builder/Scalars.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::elementary;

/// The max error of an op without fastmath flags, in units in the last place.
static constexpr double kMathUlps = 8;

Real elementary::interpolate(Real x, long double (*function)(long double),
                             double low, double high, Terms terms) {
  int count = x.isDouble() ? terms.wide : terms.single;
  SmallVector<long double> points, c;
  for (int i : llvm::seq(count)) {
    points.push_back(low + (high - low) *
                               (1 - std::cos(kPi * (i + 0.5L) / count)) / 2);
    c.push_back(function(points.back()));
  }
  // The Björck-Pereyra algorithm computes divided differences, and from those
  // the monomial coefficients.
  for (int k : llvm::seq(1, count))
    for (int i = count - 1; i >= k; --i)
      c[i] = (c[i] - c[i - 1]) / (points[i] - points[i - k]);
  for (int k = count - 2; k >= 0; --k)
    for (int i : llvm::seq(k, count - 1))
      c[i] -= points[k] * c[i + 1];
  return x.evaluate(llvm::to_vector_of<double>(c));
}

double elementary::getRemainder(Real like, long double constant) {
  return double(constant -
                (like.isDouble() ? double(constant) : double(float(constant))));
}

Real elementary::widen(Real x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  return {b, convertFloat(b, x, b.getF64Type())};
}

Real elementary::narrow(Real wide, Real x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  return {b, convertFloat(b, wide, Value(x).getType())};
}

Real elementary::divide(Real x, Real y, bool fast) {
  return x.make<arith::DivFOp>(Value(x), Value(y),
                               fast ? arith::FastMathFlags::afn
                                    : arith::FastMathFlags::none);
}

static bool hasAnyFlag(Operation *op, arith::FastMathFlags flags) {
  auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
  return flagged && flagged.getFastMathFlagsAttr() &&
         bitEnumContainsAny(flagged.getFastMathFlagsAttr().getValue(), flags);
}

bool tensorcore::mayApproximate(Operation *op) {
  return hasAnyFlag(op, arith::FastMathFlags::afn);
}

/// Whether every chip has an instruction for `op` that is exact or correctly
/// rounded.
static bool isInstruction(Operation *op) {
  using namespace math;
  return isa<AbsFOp, AbsIOp, CeilOp, CopySignOp, CountLeadingZerosOp,
             CountTrailingZerosOp, CtPopOp, FloorOp, FmaOp, RoundEvenOp, SqrtOp,
             TruncOp>(op);
}

static bool isHardwareTanh(Operation *op) {
  auto tanh = dyn_cast<math::TanhOp>(op);
  return tanh && tanh.getFastmath() == arith::FastMathFlags::fast;
}

double tensorcore::getRelativeError(Operation *op) {
  if (op->getResult(0).getType().isF64())
    return kMathUlps * 0x1p-52;
  if (isHardwareTanh(op))
    return 0x1p-10;
  return mayApproximate(op) || matchApproximatePlusOne(op)
             ? 0x1p-16
             : kMathUlps * 0x1p-23;
}

/// Whether `op` is a sum or a difference with 1.
static bool meetsOne(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp>(op) &&
         llvm::any_of(op->getOperands(), [](Value term) {
           return matchPattern(term, m_OneFloat());
         });
}

double tensorcore::getAbsoluteError(Operation *op) {
  auto hidesError = [](Operation *user) {
    return meetsOne(user) ||
           (isa<arith::MulFOp>(user) && llvm::all_equal(user->getOperands()) &&
            llvm::all_of(user->getUsers(), meetsOne));
  };
  return isa<math::TanhOp>(op) && op->getResult(0).getType().isF32() &&
                 llvm::all_of(op->getUsers(), hidesError)
             ? 0x1p-21
             : 0;
}

bool tensorcore::isInexact(Operation *op) {
  using namespace math;
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, SqrtOp>(
          op))
    return matchApproximatePlusOne(op) ||
           hasAnyFlag(op, arith::FastMathFlags::afn |
                              arith::FastMathFlags::arcp |
                              arith::FastMathFlags::contract |
                              arith::FastMathFlags::reassoc);
  // A narrow `fma` is rounded twice.
  return isa<MathDialect>(op->getDialect()) &&
         isa<FloatType>(op->getResult(0).getType()) &&
         (isa<FmaOp>(op) || !isInstruction(op)) && !isa<ClampFOp, RoundOp>(op);
}

/// Raises an integer to a power by squaring. For a negative power, every base
/// but 1 and -1 gives 0.
static Value raiseInteger(ImplicitLocOpBuilder &b, Int base, Int power) {
  Int result(b,
             emitWhile(
                 b, {base.like(1), base, power},
                 [&](ValueRange s) { return Int(b, s[2]) != 0; },
                 [&](ValueRange s) -> SmallVector<Value> {
                   Int product(b, s[0]), square(b, s[1]), rest(b, s[2]);
                   return {((rest & 1) != 0).select(product * square, product),
                           square * square, rest / 2};
                 })[0]);
  return ((power.maxSigned(0) == power) | (base == 1) | (base == -1))
      .select(result, result.like(0));
}

/// Raises `x` to the power `y`. A small constant power, as in a variance, takes
/// only multiplications.
static Real raiseReal(Real x, Real y) {
  APFloat constant(0.0);
  if (matchPattern(Value(y), m_ConstantFloat(&constant)))
    for (int power : {2, 3, 4})
      if (constant.isExactlyValue(power)) {
        Real square = x * x;
        return power == 2 ? square : square * (power == 3 ? x : square);
      }
  return pow(x, y);
}

static Real raiseToWhole(Real x, Int power) {
  if (auto known = power.getConstant(); known && *known >= 2 && *known <= 4)
    return raiseReal(x, x.like(double(*known)));
  // An f64 may lose the lowest bit of an i64, which decides the sign.
  Real wide = widen(x.abs());
  Real magnitude = narrow(pow(wide, wide.fromSigned(power)), x);
  return magnitude.unless((power & 1) != 0, magnitude.withSignOf(x));
}

/// The cosine of the angle whose sine is `x`.
static Real getCosine(Real x) { return (-x).fma(x, 1).sqrt(); }

Operation *tensorcore::matchPlusOne(Operation *op) {
  if (!isa<arith::AddFOp>(op) || !op->getResult(0).getType().isF32())
    return nullptr;
  for (unsigned index : {0, 1})
    if (Operation *function = op->getOperand(index).getDefiningOp();
        isa_and_present<math::TanhOp, math::ErfOp>(function) &&
        function->getBlock() == op->getBlock() &&
        matchPattern(op->getOperand(1 - index), m_OneFloat()))
      return function;
  return nullptr;
}

Operation *tensorcore::matchApproximatePlusOne(Operation *op) {
  Operation *function = matchPlusOne(op);
  return function && mayApproximate(function) && !isHardwareTanh(function)
             ? function
             : nullptr;
}

Value tensorcore::emitPlusOne(ImplicitLocOpBuilder &b, Operation *function,
                              Value x) {
  return isa<math::TanhOp>(function) ? tanhPlusOne({b, x}) : erfPlusOne({b, x});
}

bool tensorcore::isReciprocalDivision(Operation *op) {
  return isa<arith::DivFOp>(op) && op->getResult(0).getType().isF32() &&
         hasAnyFlag(op, arith::FastMathFlags::arcp) && !mayApproximate(op);
}

Value tensorcore::emitReciprocalDivision(ImplicitLocOpBuilder &b, Value x,
                                         Value y) {
  Real dividend(b, x), divisor(b, y);
  Real guess = divide(dividend, divisor, /*fast=*/true);
  Real rest = divide((-guess).fma(divisor, dividend), divisor, /*fast=*/true);
  // Zeros and infinities are right already, and have no finite rest.
  return guess.unless(rest.abs() < guess.abs(), guess + rest);
}

Value tensorcore::matchLogistic(Operation *op) {
  if (!isa<arith::DivFOp>(op) || !op->getResult(0).getType().isF32() ||
      !hasAnyFlag(op, arith::FastMathFlags::afn | arith::FastMathFlags::arcp))
    return nullptr;
  if (auto sum = op->getOperand(1).getDefiningOp<arith::AddFOp>())
    for (unsigned one : {0, 1})
      if (auto power = sum->getOperand(1 - one).getDefiningOp<math::ExpOp>();
          power && power->getBlock() == op->getBlock() &&
          hasAnyFlag(power, arith::FastMathFlags::arcp) &&
          !mayApproximate(power) &&
          matchPattern(sum->getOperand(one), m_OneFloat()))
        return power.getOperand();
  return nullptr;
}

Value tensorcore::emitLogistic(ImplicitLocOpBuilder &b, Value x, Value z) {
  return Real(b, x) * invertExpPlusOne({b, z});
}

SmallVector<Value> tensorcore::emitMath(ImplicitLocOpBuilder &b, Operation *op,
                                        ArrayRef<Value> operands) {
  using namespace math;
  if (isInstruction(op))
    return {b.create(OperationState(b.getLoc(), op->getName(), operands,
                                    operands[0].getType()))
                ->getResult(0)};
  if (isa<IPowIOp>(op))
    return {raiseInteger(b, {b, operands[0]}, {b, operands[1]})};

  Real x(b, operands[0]), y(b, operands.back());
  if (isa<SincosOp>(op)) {
    auto [sine, cosine] = sincos(x);
    return {sine, cosine};
  }
  bool fast = mayApproximate(op) && !x.isDouble();
  bool byHardware =
      hasAnyFlag(op, arith::FastMathFlags::arcp) && !fast && !x.isDouble();
  return {
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case([&](AcosOp) { return atan2(getCosine(x), x); })
          .Case([&](AcoshOp) { return acosh(x); })
          .Case([&](AsinOp) { return atan2(x, getCosine(x)); })
          .Case([&](AsinhOp) { return asinh(x); })
          .Case([&](AtanOp) { return atan2(x, x.like(1)); })
          .Case([&](Atan2Op) { return atan2(x, y); })
          .Case([&](AtanhOp) { return atanh(x); })
          .Case([&](CbrtOp) { return cbrt(x); })
          .Case([&](ClampFOp) { return x.min(y).max(Real(b, operands[1])); })
          .Case([&](CosOp) { return sincos(x).second; })
          .Case([&](CoshOp) { return cosh(x); })
          .Case([&](ErfOp) { return erf(x, fast); })
          .Case([&](ErfcOp) { return erfc(x); })
          .Case([&](ExpOp) {
            // A sigmoid has a shorter form of its own.
            if (fast && llvm::none_of(op->getUsers(), meetsOne))
              return approximateExp(x);
            return byHardware ? expByHardware(x) : exp(x, fast);
          })
          .Case([&](Exp2Op) { return exp2(x, fast); })
          .Case([&](ExpM1Op) { return expm1(x); })
          .Case([&](FPowIOp) { return raiseToWhole(x, {b, operands[1]}); })
          .Case([&](IsFiniteOp) { return x.abs() < HUGE_VAL; })
          .Case([&](IsInfOp) { return x.abs() == HUGE_VAL; })
          .Case([&](IsNaNOp) { return x.isNaN(); })
          .Case([&](IsNormalOp) {
            // The op's own type may be narrower.
            APFloat minNormal = APFloat::getSmallestNormalized(
                cast<FloatType>(op->getOperand(0).getType())
                    .getFloatSemantics());
            return (x.abs() < HUGE_VAL) &
                   ((x.abs() < minNormal.convertToDouble()) == 0);
          })
          .Case([&](LogOp) { return log(x); })
          .Case([&](Log10Op) { return log(x) * (1 / std::log(10)); })
          .Case([&](Log1pOp) { return log1p(x); })
          .Case([&](Log2Op) { return log2(x); })
          .Case([&](PowFOp) { return raiseReal(x, y); })
          .Case([&](RoundOp) {
            Real whole = x.trunc();
            return whole.unless(((x - whole).abs() < 0.5) == 0,
                                whole + x.like(1).withSignOf(x));
          })
          .Case([&](RsqrtOp) { return divide(x.like(1), x.sqrt(), fast); })
          .Case([&](SinOp) { return sincos(x).first; })
          .Case([&](SinhOp) { return sinh(x); })
          .Case([&](TanOp) {
            auto [sine, cosine] = sincos(x);
            return sine / cosine;
          })
          .Case([&](TanhOp own) {
            if (fast && isHardwareTanh(own))
              return x.make<TanhOp>(Value(x), own.getFastmath());
            // A SIMT kernel's results are no users, so the flag must agree.
            if (byHardware && hasAnyFlag(op, arith::FastMathFlags::reassoc) &&
                getAbsoluteError(op) > 0)
              return tanhBesideOne(x);
            return tanh(x, fast, byHardware);
          })
          .DefaultUnreachable("every math op has a case")};
}
