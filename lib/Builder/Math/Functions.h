//===- Functions.h - Elementary functions that emit IR --------------------===//
//
// Each function takes an f32 or an f64, and treats zeros, infinities and NaNs
// as the C library does. Polynomials are fitted at compile time, so one
// definition serves both types.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_BUILDER_MATH_FUNCTIONS_H
#define TENSORCORE_BUILDER_MATH_FUNCTIONS_H

#include "Builder/Real.h"

#include <cmath>

namespace mlir::tensorcore::elementary {

inline constexpr long double kLn2 = 0.693147180559945309417232121458176568L;
inline constexpr long double kPi = 3.141592653589793238462643383279502884L;

/// How many coefficients a polynomial has, for f32 and for f64.
struct Terms {
  int single, wide;
};

/// Emits the polynomial in `x` that interpolates `function` at the Chebyshev
/// points between `low` and `high`.
Real interpolate(Real x, long double (*function)(long double), double low,
                 double high, Terms terms);

/// The error of rounding `constant` to the type of `like`.
double getRemainder(Real like, long double constant);

/// `widen` converts to f64, and `narrow` rounds an f64 to the type of `x`.
Real widen(Real x);
Real narrow(Real wide, Real x);

// With `fast`, an f32 function may use approximate instructions.
Real divide(Real x, Real y, bool fast);
Real exp(Real x, bool fast = false);
Real exp2(Real x, bool fast = false);
/// With `byHardware`, an f32 uses approximate instructions and loses no
/// accuracy by it, as in `expByHardware`.
Real tanh(Real x, bool fast = false, bool byHardware = false);
Real expByHardware(Real x);
/// The same without its corrections.
Real approximateExp(Real x);
/// 1 / (e^x + 1), with the corrections of `expByHardware`.
Real invertExpPlusOne(Real x);
/// A tanh whose error is bounded only in absolute terms.
Real tanhBesideOne(Real x);
Real erf(Real x, bool fast = false);

// The two "plus one" functions take an f32, and always use approximate
// instructions.
Real tanhPlusOne(Real x);
Real erfPlusOne(Real x);

/// e to the power of `high + low`, where `low` is far below 1.
Real expOfSum(Real high, Real low);
Real expm1(Real x);
Real sinh(Real x);
Real cosh(Real x);
Real erfc(Real x);

Real log(Real x);
Real log2(Real x);
Real log1p(Real x);
Real asinh(Real x);
Real acosh(Real x);
Real atanh(Real x);
Real pow(Real x, Real y);
Real cbrt(Real x);

/// The sine and the cosine.
std::pair<Real, Real> sincos(Real x);
Real atan2(Real y, Real x);

} // namespace mlir::tensorcore::elementary

#endif // TENSORCORE_BUILDER_MATH_FUNCTIONS_H
