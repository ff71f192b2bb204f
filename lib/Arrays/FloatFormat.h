//===- FloatFormat.h - Floats of every width, as doubles ------------------===//

#ifndef TENSORCORE_ARRAYS_FLOATFORMAT_H
#define TENSORCORE_ARRAYS_FLOATFORMAT_H

#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

/// An IEEE-style format. APFloat is too slow for whole arrays.
struct FloatFormat {
  int bytes;
  int fractionBits;
  /// Those of the least and the greatest normal values.
  int minExponent, maxExponent;
  /// Otherwise only the highest code is special. It is a NaN, and overflow
  /// gives it.
  bool hasInfinity = true;

  /// Null for integers.
  static const FloatFormat *get(TcElementType type);

  /// Rounds to nearest even.
  uint64_t encode(double value) const;
  double decode(uint64_t bits) const;
  /// Half the distance between the format's values around `value`.
  double getHalfUlp(double value) const;
  /// The least magnitude that rounds to no finite value.
  double getOverflowThreshold() const;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_ARRAYS_FLOATFORMAT_H
