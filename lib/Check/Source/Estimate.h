//===- Estimate.h - A value with a bound on its error ---------------------===//
//
// A worst-case bound grows by the square root of K in each GEMM, and is useless
// after three GEMMs. Each value therefore also carries the standard deviation
// of its error, and its bound is at most eight standard deviations.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CHECK_SOURCE_ESTIMATE_H
#define TENSORCORE_CHECK_SOURCE_ESTIMATE_H

#include "Support/FloatFormat.h"
#include "mlir/IR/Types.h"
#include "llvm/ADT/bit.h"

#include <cmath>

namespace mlir::tensorcore::source {

/// The standard deviation of the sum of two independent errors. `std::hypot`
/// would need glibc 2.35.
inline double addDeviations(double x, double y) {
  return std::sqrt(x * x + y * y);
}

struct Estimate {
  /// Stands for a value that the source leaves undefined, or that a rounding
  /// error may decide.
  static Estimate getUnknown() { return {0, HUGE_VAL}; }
  /// An integer is exact or unknown. Its bits are extended with zeros.
  static Estimate fromBits(uint64_t bits) {
    return {llvm::bit_cast<double>(bits)};
  }
  /// Decodes an element from its bits in memory. `format` is null for integers.
  static Estimate decode(uint64_t bits, const FloatFormat *format) {
    return format ? Estimate{format->decode(bits)} : fromBits(bits);
  }

  bool isKnown() const { return bound < HUGE_VAL; }
  uint64_t getBits() const { return llvm::bit_cast<uint64_t>(value); }

  /// Allows an error of up to `amount` that has the same sign for many
  /// elements, such as the error of an approximation.
  void addBias(double amount);

  /// Allows for an optional rounding to a multiple of `ulp`.
  void addRounding(double ulp);

  /// Rounds the value to `format`. An exact estimate stays exact.
  Estimate roundTo(const FloatFormat &format) const;

  /// Returns the estimate for a value that many elements use, so that they all
  /// share its error.
  Estimate broadcast() const {
    return {value, bound, 0, addDeviations(own, shared)};
  }

  double value = 0, bound = 0;
  /// The standard deviations of the error that only this element has, and of
  /// the error that it may share with its neighbors. Shared errors do not
  /// cancel in sums.
  double own = 0, shared = 0;
};

/// Returns null unless `type` is a float that kernels compute with.
const FloatFormat *getFormat(Type type);

/// The bits of an element in memory that belong to `type`. An integer of an odd
/// width has fewer than memory.
uint64_t getBitMask(Type type);

/// Applies `function` to at most three operands, and propagates their errors.
Estimate propagate(function_ref<double(ArrayRef<double>)> function,
                   ArrayRef<Estimate> operands);

/// Returns an estimate that covers both `x` and `y`.
Estimate getEither(Estimate x, Estimate y);

/// A sum whose terms may be added in any order.
class Sum {
public:
  void add(const Estimate &term);

  /// `relative` and `absolute` bound the error of the multiplication itself.
  void addProduct(const Estimate &x, const Estimate &y, double relative,
                  double absolute);

  /// `epsilon` is the machine epsilon of the additions, which overflow past
  /// `largest`.
  Estimate finish(double epsilon, double largest) const;

private:
  double total = 0, terms = 0, magnitudes = 0, partialMagnitudes = 0;
  double bounds = 0, ownVariance = 0, sharedVariance = 0, sharedSum = 0;
};

} // namespace mlir::tensorcore::source

#endif // TENSORCORE_CHECK_SOURCE_ESTIMATE_H
