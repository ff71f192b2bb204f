//===- Estimate.h - A value, and how far a right one may be off -----------===//
//
// A worst-case bound grows by the root of K in each GEMM, and says nothing
// after three of them. So each value also carries the standard deviation of its
// error, and its bound is never more than eight of those.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_ESTIMATE_H
#define TENSORCORE_CHECK_SOURCE_ESTIMATE_H

#include "Arrays/FloatFormat.h"
#include "mlir/IR/Types.h"
#include "llvm/ADT/bit.h"

#include <cmath>

namespace mlir::tensorcore::source {

/// Of two independent errors. `std::hypot` would need glibc 2.35.
inline double addDeviations(double x, double y) {
  return std::sqrt(x * x + y * y);
}

struct Estimate {
  /// For what the source leaves undefined, or what a rounding may decide.
  static Estimate getUnknown() { return {0, HUGE_VAL}; }
  /// An integer is exact or unknown. Its bits are extended with zeros.
  static Estimate fromBits(uint64_t bits) {
    return {llvm::bit_cast<double>(bits)};
  }
  /// An element as memory holds it. `format` is null for integers.
  static Estimate decode(uint64_t bits, const FloatFormat *format) {
    return format ? Estimate{format->decode(bits)} : fromBits(bits);
  }

  bool isKnown() const { return bound < HUGE_VAL; }
  uint64_t getBits() const { return llvm::bit_cast<uint64_t>(value); }

  /// Allows an error of up to `amount` that is the same way for many elements,
  /// as that of an approximation is.
  void addBias(double amount);

  /// Allows a rounding to a unit of `ulp`, or its absence.
  void addRounding(double ulp);

  /// Rounds the value. An exact one stays exact.
  Estimate roundTo(const FloatFormat &format) const;

  /// The same value, where many elements use it and so have its error.
  Estimate broadcast() const {
    return {value, bound, 0, addDeviations(own, shared)};
  }

  double value = 0, bound = 0;
  /// The deviations of the error that only this element has, and of the error
  /// that it may share with its neighbors. The latter does not cancel in sums.
  double own = 0, shared = 0;
};

/// Null unless `type` is a float that kernels compute with.
const FloatFormat *getFormat(Type type);

/// Gives `function` of up to three operands, and passes their errors on.
Estimate propagate(function_ref<double(ArrayRef<double>)> function,
                   ArrayRef<Estimate> operands);

/// One of the two.
Estimate getEither(Estimate x, Estimate y);

/// A sum whose terms may be added in any order.
class Sum {
public:
  void add(const Estimate &term);

  /// `relative` and `absolute` bound the error of the multiplication itself.
  void addProduct(const Estimate &x, const Estimate &y, double relative,
                  double absolute);

  /// `epsilon` is the relative unit of the additions, which overflow past
  /// `largest`.
  Estimate finish(double epsilon, double largest) const;

private:
  double total = 0, terms = 0, magnitudes = 0, partialMagnitudes = 0;
  double bounds = 0, ownVariance = 0, sharedVariance = 0, sharedSum = 0;
};

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_ESTIMATE_H
