//===- Footprint.cpp - The bytes that an array occupies -------------------===//
//
// Two elements coincide if a sum of multiples of the strides has a certain
// value. That is a knapsack problem, but a search from the largest stride down
// has one or two choices at each level for the views that slicing makes.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Footprint.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

using namespace mlir::tensorcore::runtime;

namespace {
/// A sum of strides, each of which may be taken from zero to a given number of
/// times.
class StrideSum {
public:
  void add(int64_t step, int64_t times) {
    if (step != 0 && times != 0)
      steps[std::abs(step)] += times;
  }

  bool mayLieIn(int64_t low, int64_t high) {
    return search(steps.begin(), low, high);
  }

private:
  using Steps = std::map<int64_t, int64_t, std::greater<>>;

  bool search(Steps::iterator first, int64_t low, int64_t high) {
    if (high < 0)
      return false;
    if (low <= 0)
      return true;
    if (first == steps.end())
      return false;
    auto [step, times] = *first;
    int64_t rest = 0, divisor = step;
    for (auto later = std::next(first); later != steps.end(); ++later) {
      rest += later->first * later->second;
      divisor = std::gcd(divisor, later->first);
    }
    if (high - high % divisor < low)
      return false;
    for (int64_t taken = std::min(times, high / step);
         taken >= 0 && taken * step + rest >= low; --taken)
      if (--budget < 0 ||
          search(std::next(first), low - taken * step, high - taken * step))
        return true;
    return false;
  }

  Steps steps;
  int budget = 1 << 16;
};
} // namespace

std::pair<uintptr_t, uintptr_t> Footprint::getEnds() const {
  uintptr_t lowest = address, highest = lowest + elementBytes - 1;
  for (int64_t dim = 0; dim < rank; ++dim)
    (strides[dim] < 0 ? lowest : highest) +=
        (sizes[dim] - 1) * strides[dim] * elementBytes;
  return {lowest, highest};
}

bool Footprint::overlaps(const Footprint &other) const {
  auto [lowest, highest] = getEnds();
  auto [otherLowest, otherHighest] = other.getEnds();
  if (highest < otherLowest || otherHighest < lowest)
    return false;
  // The arrays overlap if strides up from this one's lowest byte can meet
  // strides down from the other's highest.
  StrideSum sum;
  for (const Footprint *array : {this, &other})
    for (int64_t dim = 0; dim < array->rank; ++dim)
      sum.add(array->strides[dim] * array->elementBytes, array->sizes[dim] - 1);
  auto distance = int64_t(otherHighest - lowest);
  return sum.mayLieIn(distance - (elementBytes - 1) - (other.elementBytes - 1),
                      distance);
}

bool Footprint::overlapsItself() const {
  // Suppose that two indices have the same address, and that `dim` has the
  // largest stride among the dimensions where they differ. They differ by at
  // least 1 in `dim`, and the smaller strides must cancel that.
  for (int64_t dim = 0; dim < rank; ++dim) {
    auto isSmaller = [&](int64_t other) {
      return std::pair(std::abs(strides[other]), other) <
             std::pair(std::abs(strides[dim]), dim);
    };
    int64_t target = -std::abs(strides[dim]);
    for (int64_t other = 0; other < rank; ++other)
      if (isSmaller(other))
        target += std::abs(strides[other]) * (sizes[other] - 1);
    if (sizes[dim] < 2 || target < 0)
      continue;
    StrideSum sum;
    sum.add(strides[dim], sizes[dim] - 2);
    for (int64_t other = 0; other < rank; ++other)
      if (isSmaller(other))
        sum.add(strides[other], 2 * (sizes[other] - 1));
    if (sum.mayLieIn(target, target))
      return true;
  }
  return false;
}
