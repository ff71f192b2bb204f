//===- FloatFormat.cpp - Floats of every width, as doubles ----------------===//

#include "Support/FloatFormat.h"

#include "llvm/ADT/bit.h"

#include <algorithm>
#include <cmath>

using namespace mlir::tensorcore;

static constexpr int kDoubleFractionBits = 52;
static constexpr int kDoubleBias = 1023;

static double getPowerOfTwo(int exponent) {
  return llvm::bit_cast<double>(uint64_t(exponent + kDoubleBias)
                                << kDoubleFractionBits);
}

/// The exponent of `value` in `format`. Subnormals have the minimum exponent.
static int getExponentIn(const FloatFormat &format, double value) {
  int biased = llvm::bit_cast<uint64_t>(std::abs(value)) >> kDoubleFractionBits;
  return std::clamp(biased - kDoubleBias, format.minExponent,
                    format.maxExponent);
}

/// The encoding that follows the largest finite value.
static uint32_t getOverflowBits(const FloatFormat &format) {
  return (uint32_t(format.maxExponent - format.minExponent + 2)
          << format.fractionBits) -
         !format.hasInfinity;
}

const FloatFormat *FloatFormat::get(TcElementType type) {
  static constexpr FloatFormat kE4M3{1, 3, -6, 8, /*hasInfinity=*/false},
      kE5M2{1, 2, -14, 15}, kF16{2, 10, -14, 15}, kBF16{2, 7, -126, 127},
      kF32{4, 23, -126, 127},
      kF64{8, kDoubleFractionBits, 1 - kDoubleBias, kDoubleBias};
  switch (type.code) {
  case TC_FLOAT:
    return type.bits == 16 ? &kF16 : type.bits == 32 ? &kF32 : &kF64;
  case TC_BFLOAT:
    return &kBF16;
  case TC_FLOAT8_E4M3:
    return &kE4M3;
  case TC_FLOAT8_E5M2:
    return &kE5M2;
  default:
    return nullptr;
  }
}

uint64_t FloatFormat::encode(double value) const {
  if (bytes == sizeof(double))
    return llvm::bit_cast<uint64_t>(value);
  uint32_t sign = uint32_t(std::signbit(value)) << (8 * bytes - 1);
  if (std::isnan(value))
    return getOverflowBits(*this) | 1U << (fractionBits - 1);
  // Adding a number whose ulp is the format's makes the CPU round, and leaves
  // the significand in the low bits. A carry out of it raises the exponent.
  if (std::abs(value) >= getPowerOfTwo(maxExponent + 1))
    return sign | getOverflowBits(*this);
  int exponent = getExponentIn(*this, value);
  double shifter = getPowerOfTwo(exponent + kDoubleFractionBits - fractionBits);
  uint32_t significand = llvm::bit_cast<uint64_t>(std::abs(value) + shifter);
  return sign |
         std::min(getOverflowBits(*this),
                  ((exponent - minExponent) << fractionBits) + significand);
}

double FloatFormat::decode(uint64_t bits) const {
  if (bytes == sizeof(double))
    return llvm::bit_cast<double>(bits);
  uint32_t sign = 1U << (8 * bytes - 1), magnitude = bits & (sign - 1);
  if (magnitude >= getOverflowBits(*this) + hasInfinity)
    return NAN;
  int biased = std::max<int>(magnitude >> fractionBits, 1);
  double value =
      magnitude == getOverflowBits(*this)
          ? HUGE_VAL
          : (magnitude - ((biased - 1) << fractionBits)) *
                getPowerOfTwo(biased + minExponent - 1 - fractionBits);
  return bits & sign ? -value : value;
}

double FloatFormat::getHalfUlp(double value) const {
  return std::ldexp(1.0, getExponentIn(*this, value) - fractionBits - 1);
}

double FloatFormat::getOverflowThreshold() const {
  double half = getHalfUlp(HUGE_VAL), top = std::ldexp(1.0, maxExponent + 1);
  // Without an infinity the largest value is even, and so wins the tie.
  return hasInfinity ? top - half : std::nextafter(top - 3 * half, top);
}
