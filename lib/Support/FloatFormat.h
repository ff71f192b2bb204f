//===- FloatFormat.h - Floats of every width, as doubles ------------------===//

#ifndef TENSORCORE_SUPPORT_FLOATFORMAT_H
#define TENSORCORE_SUPPORT_FLOATFORMAT_H

#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

/// An IEEE-style format. APFloat is too slow for whole arrays.
struct FloatFormat {
  int bytes;
  int fractionBits;
  /// The exponents of the smallest and the largest normal values.
  int minExponent, maxExponent;
  /// In a format without infinities, only the highest encoding is special: it
  /// is a NaN, and overflow produces it.
  bool hasInfinity = true;

  /// Returns null for an integer type.
  static const FloatFormat *get(TcElementType type);

  /// Rounds to nearest even.
  uint64_t encode(double value) const;
  double decode(uint64_t bits) const;
  /// Half the distance between the format's values around `value`.
  double getHalfUlp(double value) const;
  /// The smallest magnitude that overflows when it is rounded.
  double getOverflowThreshold() const;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_FLOATFORMAT_H
