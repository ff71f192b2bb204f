//===- Exponentials.cpp - exp and the functions built on it ---------------===//

#include "Builder/Math/Functions.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::elementary;

namespace {

/// The number 2^power * (1 + excess), with the excess between -0.3 and 0.42.
struct Exponential {
  Real excess;
  Int power;

  /// The power is applied as two factors, because one float cannot scale from
  /// the subnormals to beyond the largest finite value.
  Real get() const {
    Int half = ((power + 4096) >> 1) - 2048;
    return (excess + 1) * getPower(half) * getPower(power - half);
  }

  Real getPower(Int exponent) const {
    return excess.fromBits((exponent + excess.getBias()) << excess.getDigits());
  }
};

} // namespace

/// Rounds `x * scale` to an integer, and returns it as a float and as an `Int`.
static std::pair<Real, Int> roundToWhole(Real x, double scale) {
  Real magic = x.like(std::ldexp(1.5, int(x.getDigits())));
  Real shifted = x.fma(scale, magic);
  return {shifted - magic, shifted.getBits() - magic.getBits()};
}

/// Clamps `x` to just beyond the range in which 2^(x / `unit`) is finite and
/// nonzero.
static Real clampExponent(Real x, double unit) {
  double limit = double(x.getBias() + x.getDigits() + 4) * unit;
  return x.min(limit).max(-limit);
}

/// e^x - 1, where the magnitude of `x` is at most half of ln 2.
static Real getExcess(Real x) {
  return (x * x).fma(
      interpolate(x,
                  [](long double r) { return (std::expm1(r) - r) / (r * r); },
                  -0.3466, 0.3467, {5, 11}),
      x);
}

static Exponential split(Real x, std::optional<Real> low = {}) {
  x = clampExponent(x, kLn2);
  auto [whole, power] = roundToWhole(x, 1 / kLn2);
  Real rest = whole.fma(-getRemainder(x, kLn2), whole.fma(double(-kLn2), x));
  return {getExcess(low ? rest + *low : rest), power};
}

Real elementary::exp2(Real x, bool fast) {
  if (fast)
    return x.make<math::Exp2Op>(Value(x));
  x = clampExponent(x, 1);
  auto [whole, power] = roundToWhole(x, 1);
  return Exponential{getExcess((x - whole) * double(kLn2)), power}.get();
}

Real elementary::exp(Real x, bool fast) {
  return fast ? exp2(x * double(1 / kLn2), fast) : split(x).get();
}

/// Returns p and r, where e^x is 2^(`parts` * p) times 1 + r. So r makes up for
/// the rounding of p.
static std::pair<Real, Real> splitForHardware(Real x, int parts) {
  x = clampExponent(x, kLn2);
  long double unit = parts * kLn2;
  Real power = x * double(1 / unit);
  return {power,
          power.fma(-getRemainder(x, unit), power.fma(double(-unit), x))};
}

/// The hardware's power of two, which is within 2 ulps. For the square root of
/// a result, subnormals do not matter, and so it is one instruction.
static Real raiseForRoot(Real power) {
  return power.make<math::Exp2Op>(Value(power), arith::FastMathFlags::afn);
}

Real elementary::expByHardware(Real x) {
  auto [power, rest] = splitForHardware(x, /*parts=*/2);
  Real root = raiseForRoot(power);
  return root * root.fma(rest, root);
}

Real elementary::approximateExp(Real x) {
  Real root = raiseForRoot(x * double(0.5 / kLn2));
  return root * root;
}

Real elementary::invertExpPlusOne(Real x) {
  auto [power, rest] = splitForHardware(x, /*parts=*/1);
  // The derivative of s = 1 / (e^x + 1) is (s - 1) s.
  Real s = divide(x.like(1), exp2(power, /*fast=*/true) + 1, /*fast=*/true);
  return rest.fma(s, -rest).fma(s, s);
}

Real elementary::expOfSum(Real high, Real low) {
  // Where `high` is out of range, `low` may be anything.
  return split(high, low.like(0).unless(high.abs() < 1000, low)).get();
}

Real elementary::expm1(Real x) {
  // Beyond +-40, either the 1 or the power is lost in rounding.
  Exponential e = split(x.min(40).max(-40));
  Real power = e.getPower(e.power);
  return power.fma(e.excess, power - 1).unless(x > 40, exp(x)).withSignOf(x);
}

/// e^x / 2, which stays finite for slightly larger `x` than e^x does.
static Real halveExp(Real x) {
  Exponential e = split(x);
  return Exponential{e.excess, e.power - 1}.get();
}

Real elementary::sinh(Real x) {
  Real t = expm1(x.abs());
  return ((t + t / (t + 1)) * 0.5)
      .unless(x.abs() > 20, halveExp(x.abs()))
      .withSignOf(x);
}

Real elementary::cosh(Real x) {
  Real half = halveExp(x.abs());
  return half + x.like(0.25) / half;
}

static Real tanhAwayFromZero(Real x, bool fast) {
  Real power = fast ? exp2(x * double(2 / kLn2), fast) : exp(x + x);
  return divide(x.like(-2), power + 1, fast) + 1;
}

Real elementary::tanhBesideOne(Real x) {
  return tanhAwayFromZero(x.abs(), /*fast=*/true).withSignOf(x);
}

Real elementary::tanh(Real x, bool fast, bool byHardware) {
  // Near 0 the subtraction below would cancel.
  double limit = fast ? 0.008 : 0.3;
  Real square = x * x;
  Real small = interpolate(
      square,
      [](long double s) { return std::tanh(std::sqrt(s)) / std::sqrt(s); }, 0,
      limit, {fast ? 2 : 6, 12});
  // Beyond the wider limit, the errors of the hardware's f32 functions shrink
  // to a few ulps of the result.
  Real large = fast ? tanhAwayFromZero(x, fast)
                    : tanhAwayFromZero(x.abs(), byHardware).withSignOf(x);
  return large.unless(square < limit, small * x);
}

Real elementary::tanhPlusOne(Real x) {
  Real power = exp2(x * double(-2 / kLn2), /*fast=*/true);
  // In this form ptxas sees that neither instruction needs care for subnormals.
  return divide(power.like(2), power + 1, /*fast=*/true);
}

/// erf of a magnitude below 1.
static Real getSmallErf(Real x, bool fast) {
  return x * interpolate(x * x,
                         [](long double s) {
                           return std::erf(std::sqrt(s)) / std::sqrt(s);
                         },
                         0, 1, {fast ? 5 : 7, 13});
}

/// erfc of a number that is not negative.
static Real getTail(Real x) {
  // As a function of t, which runs from -1 to 0.75, erfc(x) * e^(x^2) * (x + 1)
  // is nearly constant.
  x = x.min(28);
  Real flat = interpolate((x - 4) / (x + 4),
                          [](long double t) {
                            long double at = 4 * (1 + t) / (1 - t);
                            return std::erfc(at) * std::exp(at * at) * (at + 1);
                          },
                          -1, 0.75, {11, 24});
  Real square = x * x;
  return flat / (x + 1) * expOfSum(-square, (-x).fma(x, square));
}

Real elementary::erf(Real x, bool fast) {
  Real tail = x.abs().min(4);
  if (x.isDouble())
    tail = getTail(x.abs());
  else
    tail = exp2(
        interpolate(tail - 1,
                    [](long double t) { return std::log2(std::erfc(t + 1)); },
                    0, 3, {fast ? 6 : 9, 0}),
        fast);
  return (x.like(1) - tail)
      .withSignOf(x)
      .unless(x.abs() < 1, getSmallErf(x, fast));
}

Real elementary::erfPlusOne(Real x) {
  // erf(x) + 1 is erfc(-x), which underflows f32 from `kEnd` on. A polynomial
  // in the distance from `kCenter` loses the fewest bits.
  constexpr double kEnd = 10.1, kCenter = 2;
  Real exponent = interpolate(
      x.abs().min(kEnd) - kCenter,
      [](long double t) { return std::log2(std::erfc(t + kCenter)); }, -kCenter,
      kEnd - kCenter, {13, 0});
  // With `afn`, the instruction has no extra code for subnormals.
  Real tail =
      exponent.make<math::Exp2Op>(Value(exponent), arith::FastMathFlags::afn);
  return tail.unless(x > 0, x.like(2) - tail);
}

Real elementary::erfc(Real x) {
  Real tail = getTail(x.abs());
  return tail.unless(x < 0, x.like(2) - tail);
}
