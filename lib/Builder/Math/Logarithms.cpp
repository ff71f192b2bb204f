//===- Logarithms.cpp - log and the functions built on it -----------------===//

#include "Builder/Math/Functions.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::elementary;

namespace {

/// A finite, positive number as 2^power * (1 + s) / (1 - s). The magnitude of
/// `s` is below 0.172, and the logarithm of that fraction is 2 * atanh(s).
struct Logarithm {
  explicit Logarithm(Real x) : power(x), excess(x), s(x) {
    int64_t digits = x.getDigits(), bias = x.getBias();
    Int subnormal = x < std::ldexp(1, int(1 - bias));
    Int root = x.like(std::sqrt(0.5)).getBits();
    Int bits =
        x.unless(subnormal, x * 0x1p60).getBits() - root + (bias << digits);
    power = x.fromSigned(((bits >> digits) - bias).cast(32));
    power = power.unless(subnormal, power - 60);
    excess = x.fromBits((bits & ((int64_t(1) << digits) - 1)) + root) - 1;
    s = excess / (excess + 2);
  }

  /// (2 * atanh(s) - 2s - 2s^3 / 3) / s^5, from its series.
  Real getTail() const {
    SmallVector<double> series;
    for (int term : llvm::seq(s.isDouble() ? 11 : 3))
      series.push_back(2.0 / (2 * term + 5));
    return (s * s).evaluate(series);
  }

  /// The logarithm of the fraction. The excess is exact, and 2s is excess - s *
  /// excess.
  Real get() const {
    Real square = s * s;
    return s.fma(square.fma(square.fma(getTail(), 2.0 / 3), -excess), excess);
  }

  Real power, excess, s;
};

/// A double-word number: an unevaluated sum, with about twice the precision.
struct Pair {
  /// The magnitude of `high` must be no less than that of `other`'s, or zero.
  Pair add(Pair other) const {
    Real sum = high + other.high;
    return {sum, high - sum + other.high + (low + other.low)};
  }

  Pair multiply(Pair other) const {
    Real product = high * other.high;
    return {product,
            low.fma(other.high,
                    high.fma(other.low, high.fma(other.high, -product)))};
  }

  Real high, low;
};

} // namespace

/// Returns `result` where `x` is finite and positive, and otherwise the special
/// value of log(x).
static Real fixSpecialCases(Real x, Real result) {
  return x.unless(x < HUGE_VAL, result)
      .unless(x < 0, NAN)
      .unless(x == 0, -HUGE_VAL);
}

Real elementary::log(Real x) {
  Logarithm parts(x);
  return fixSpecialCases(x, parts.power.fma(double(kLn2), parts.get()));
}

Real elementary::log2(Real x) {
  Logarithm parts(x);
  return fixSpecialCases(x, parts.get().fma(double(1 / kLn2), parts.power));
}

Real elementary::log1p(Real x) {
  // The rounding error of the sum is added back through the derivative.
  Real sum = x + 1, lost = (x - (sum - 1)) / sum;
  Real result = log(sum);
  return result.unless(lost.abs() < 1, result + lost).unless(x == 0, x);
}

/// Above this magnitude, x^2 + 1 and x^2 - 1 round to x^2, which may overflow.
static constexpr double kHuge = 0x1p28;

Real elementary::asinh(Real x) {
  Real a = x.abs(), step = a + a * a / (a.fma(a, 1).sqrt() + 1);
  Real result = log1p(step.unless(a > kHuge, a - 1));
  return result.unless(a > kHuge, result + double(kLn2)).withSignOf(x);
}

Real elementary::acosh(Real x) {
  Real t = x - 1;
  Real result = log1p((t + t.fma(t, t + t).sqrt()).unless(x > kHuge, t));
  return result.unless(x > kHuge, result + double(kLn2)).unless(x < 1, NAN);
}

Real elementary::atanh(Real x) {
  Real a = x.abs();
  return (log1p((a + a) / (x.like(1) - a)) * 0.5)
      .unless(a > 1, NAN)
      .withSignOf(x);
}

/// The logarithm of a finite, positive f64, to 64 bits or so.
static Pair getLongLog(Real x) {
  auto constant = [&](long double value) {
    return Pair{x.like(double(value)), x.like(getRemainder(x, value))};
  };
  Logarithm parts(x);
  Real zero = x.like(0);
  Pair divisor = constant(2).add({parts.excess, zero});
  Pair s{parts.s, (-parts.s).fma(divisor.low,
                                 (-parts.s).fma(divisor.high, parts.excess)) /
                      divisor.high};
  Pair square = s.multiply(s);
  Pair series = constant(2.0L / 3).add({square.high * parts.getTail(), zero});
  return constant(kLn2)
      .multiply({parts.power, zero})
      .add(s.multiply(constant(2).add(square.multiply(series))));
}

Real elementary::pow(Real x, Real y) {
  // An error in the logarithm grows with the exponent, so it needs more digits.
  Real a = x.abs(), magnitude = a;
  if (x.isDouble()) {
    Pair log = getLongLog(a);
    Pair exponent =
        Pair{fixSpecialCases(a, log.high), log.low}.multiply({y, y.like(0)});
    magnitude = expOfSum(exponent.high, exponent.low);
  } else {
    magnitude = narrow(exp(log(widen(a)) * widen(y)), x);
  }
  Int whole = y.trunc() == y, odd = whole & ((y * 0.5).trunc() != y * 0.5);
  return magnitude.unless(odd, magnitude.withSignOf(x))
      .unless((x < 0) & (a < HUGE_VAL) & (whole == 0), NAN)
      .unless((y == 0) | (x == 1) | ((a == 1) & (y.abs() == HUGE_VAL)), 1);
}

Real elementary::cbrt(Real x) {
  Real a = x.abs(), root = exp2(log2(a) * (1.0 / 3));
  // One step of Newton's method, in a form that cannot overflow.
  root = (a / (root * root) - root).fma(1.0 / 3, root);
  return x.unless((a > 0) & (a < HUGE_VAL), root.withSignOf(x));
}
