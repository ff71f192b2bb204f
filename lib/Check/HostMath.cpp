//===- HostMath.cpp - The math dialect, by the C library ------------------===//

#include "Check/HostMath.h"

#include <cmath>

using namespace mlir;

namespace {
struct HostFunction {
  StringLiteral name;
  long double (*evaluate)(long double x, long double y, long double z);
};
} // namespace

#define TENSORCORE_FUNCTION(NAME, VALUE)                                       \
  {#NAME, [](long double x, long double y, long double z) -> long double {     \
     return VALUE;                                                             \
   }}
#define TENSORCORE_UNARY(NAME) TENSORCORE_FUNCTION(NAME, std::NAME(x))
static constexpr HostFunction kHostFunctions[] = {
    TENSORCORE_FUNCTION(absf, std::abs(x)),
    TENSORCORE_FUNCTION(atan2, std::atan2(x, y)),
    TENSORCORE_FUNCTION(clampf, std::isnan(y) || std::isnan(z)
                                    ? y + z
                                    : std::max(std::min(x, z), y)),
    TENSORCORE_FUNCTION(copysign, std::copysign(x, y)),
    TENSORCORE_FUNCTION(fma, std::fma(x, y, z)),
    TENSORCORE_FUNCTION(fpowi, std::pow(x, y)),
    // `y` is the smallest normal number of the op's type.
    TENSORCORE_FUNCTION(isnormal, std::isfinite(x) && std::abs(x) >= y),
    TENSORCORE_FUNCTION(powf, std::pow(x, y)),
    TENSORCORE_FUNCTION(roundeven, std::nearbyint(x)),
    TENSORCORE_FUNCTION(rsqrt, 1 / std::sqrt(x)),
    TENSORCORE_UNARY(acos),
    TENSORCORE_UNARY(acosh),
    TENSORCORE_UNARY(asin),
    TENSORCORE_UNARY(asinh),
    TENSORCORE_UNARY(atan),
    TENSORCORE_UNARY(atanh),
    TENSORCORE_UNARY(cbrt),
    TENSORCORE_UNARY(ceil),
    TENSORCORE_UNARY(cos),
    TENSORCORE_UNARY(cosh),
    TENSORCORE_UNARY(erf),
    TENSORCORE_UNARY(erfc),
    TENSORCORE_UNARY(exp),
    TENSORCORE_UNARY(exp2),
    TENSORCORE_UNARY(expm1),
    TENSORCORE_UNARY(floor),
    TENSORCORE_UNARY(isfinite),
    TENSORCORE_UNARY(isinf),
    TENSORCORE_UNARY(isnan),
    TENSORCORE_UNARY(log),
    TENSORCORE_UNARY(log10),
    TENSORCORE_UNARY(log1p),
    TENSORCORE_UNARY(log2),
    TENSORCORE_UNARY(round),
    TENSORCORE_UNARY(sin),
    TENSORCORE_UNARY(sinh),
    TENSORCORE_UNARY(sqrt),
    TENSORCORE_UNARY(tan),
    TENSORCORE_UNARY(tanh),
    TENSORCORE_UNARY(trunc),
};
#undef TENSORCORE_UNARY
#undef TENSORCORE_FUNCTION

int32_t tensorcore::findHostMath(OpResult result) {
  StringRef name = result.getOwner()->getName().stripDialect();
  if (name == "sincos")
    name = result.getResultNumber() ? "cos" : "sin";
  return llvm::find_if(kHostFunctions,
                       [&](const HostFunction &f) { return f.name == name; }) -
         kHostFunctions;
}

double tensorcore::evaluateHostMath(int32_t function, double x, double y,
                                    double z) {
  return double(kHostFunctions[function].evaluate(x, y, z));
}
