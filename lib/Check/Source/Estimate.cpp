//===- Estimate.cpp - A value with a bound on its error -------------------===//

#include "Check/Source/Estimate.h"

#include "Builder/ArrayTypes.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::source;

static constexpr double kDeviations = 8;

static Estimate tighten(Estimate x) {
  if (!x.isKnown())
    return Estimate::getUnknown();
  // The squares of an f64's errors may have underflowed.
  if (double deviation = addDeviations(x.own, x.shared); deviation > 0)
    x.bound = std::min(x.bound, kDeviations * deviation);
  else
    x.own = x.bound;
  return x;
}

const FloatFormat *source::getFormat(Type type) {
  std::optional<TcElementType> element = getArrayElementType(type);
  return element ? FloatFormat::get(*element) : nullptr;
}

uint64_t source::getBitMask(Type type) {
  return llvm::maxUIntN(type.isInteger() ? type.getIntOrFloatBitWidth() : 64);
}

void Estimate::addBias(double amount) {
  if (!std::isfinite(value))
    return;
  bound += amount;
  shared += amount / 4;
}

void Estimate::addRounding(double ulp) {
  if (!std::isfinite(value))
    return;
  // Two roundings of nearby values differ by this much, and equal values all
  // round the same way.
  bound += ulp;
  own = addDeviations(own, ulp / std::sqrt(6));
  shared = addDeviations(shared, ulp / 2 / kDeviations);
}

Estimate Estimate::roundTo(const FloatFormat &format) const {
  Estimate rounded = *this;
  rounded.value = format.decode(format.encode(value));
  if (bound == 0 || !isKnown())
    return rounded;
  double reach = std::abs(value) + bound;
  if (reach >= format.getOverflowThreshold())
    return getUnknown();
  rounded.addRounding(2 * format.getHalfUlp(reach));
  return tighten(rounded);
}

static double getDistance(double x, double y) {
  if (x == y || (std::isnan(x) && std::isnan(y)))
    return 0;
  return std::isfinite(x - y) ? std::abs(x - y) : HUGE_VAL;
}

Estimate source::propagate(function_ref<double(ArrayRef<double>)> function,
                           ArrayRef<Estimate> operands) {
  SmallVector<double, 3> at;
  unsigned uncertain = 0;
  for (const Estimate &operand : operands) {
    if (!operand.isKnown())
      return operand;
    at.push_back(operand.value);
    uncertain += operand.bound > 0;
  }
  Estimate result{function(at)};
  // Moves the operands from `begin` to `end` to each corner of their bounds.
  auto findReach = [&](size_t begin, size_t end) {
    double reach = 0;
    SmallVector<double, 3> moved = at;
    for (unsigned corner : llvm::seq(1U << (end - begin))) {
      for (size_t i : llvm::seq(begin, end))
        moved[i] =
            at[i] + (corner >> (i - begin) & 1 ? 1 : -1) * operands[i].bound;
      reach = std::max(reach, getDistance(function(moved), result.value));
    }
    return reach;
  };
  for (auto [i, operand] : llvm::enumerate(operands)) {
    if (operand.bound == 0)
      continue;
    double reach = findReach(i, i + 1);
    result.bound += reach;
    result.own =
        addDeviations(result.own, reach * (operand.own / operand.bound));
    result.shared += reach * (operand.shared / operand.bound);
  }
  // Errors may have a joint effect that none has alone, as in a product of
  // zeros.
  if (double more = uncertain > 1 ? findReach(0, at.size()) - result.bound : 0;
      more > 0) {
    result.bound += more;
    result.own += more;
  }
  return tighten(result);
}

Estimate source::getEither(Estimate x, Estimate y) {
  x.bound = getDistance(x.value, y.value) + std::max(x.bound, y.bound);
  return tighten({x.value, x.bound, x.bound / 2});
}

void Sum::add(const Estimate &term) {
  total += term.value;
  ++terms;
  if (std::isfinite(term.value))
    magnitudes += std::abs(term.value);
  partialMagnitudes += std::abs(total);
  bounds += term.bound;
  ownVariance += term.own * term.own;
  sharedVariance += term.shared * term.shared;
  sharedSum += std::copysign(term.shared, term.value);
}

void Sum::addProduct(const Estimate &x, const Estimate &y, double relative,
                     double absolute) {
  double product = x.value * y.value;
  double sizeX = std::abs(x.value), sizeY = std::abs(y.value);
  if (!std::isfinite(product)) {
    // An operand that may be zero can hide an infinity or flip its sign, as
    // when a mask hides a key that the kernel need not read.
    add(sizeX <= x.bound || sizeY <= y.bound ? Estimate::getUnknown()
                                             : Estimate{product});
    return;
  }
  double rounding = std::abs(product) * relative + absolute;
  add({product, (sizeX + x.bound) * y.bound + sizeY * x.bound + rounding,
       (sizeX + x.bound) * y.own + sizeY * x.own + rounding / 2,
       sizeX * y.shared + sizeY * x.shared + rounding / kDeviations});
}

Estimate Sum::finish(double epsilon, double largest) const {
  if (!(bounds < HUGE_VAL) || magnitudes >= largest)
    return Estimate::getUnknown();
  if (!std::isfinite(total))
    return {total};
  Estimate sum =
      tighten({total, bounds,
               std::sqrt(ownVariance +
                         std::max(sharedVariance, sharedSum * sharedSum))});
  // The first term is a random walk of rounding errors. The second is the drift
  // of tensor cores, which round toward zero.
  double adding =
      epsilon * ((2 + std::sqrt(terms)) * magnitudes + partialMagnitudes / 2);
  sum.bound += adding;
  sum.own += adding / kDeviations;
  return sum;
}
