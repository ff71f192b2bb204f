//===- Comparison.h - Comparing one result with its reference -------------===//

#ifndef TENSORCORE_CHECK_COMPARISON_H
#define TENSORCORE_CHECK_COMPARISON_H

#include "Arrays/HostArray.h"
#include "Check/Reference.h"

namespace mlir::tensorcore {

struct Comparison {
  SmallVector<int64_t, 5> at;
  double got = 0, want = 0, bound = 0;
  /// The error divided by its bound.
  double ratio = 0;
};

struct Tally {
  int64_t checked = 0, wrong = 0;
  Comparison worst;

  void add(const Tally &other) {
    checked += other.checked;
    wrong += other.wrong;
    if (other.worst.ratio > worst.ratio)
      worst = other.worst;
  }
};

/// A cache of the reference's values for unchanged operands, indexed by block
/// and then by the element's index in the block.
using KnownPoints = std::vector<DenseMap<int64_t, Reference::Expectation>>;

/// Compares about `count` elements of `result`, and at least a few of each of
/// its blocks.
Tally compareResult(const Reference &reference,
                    ArrayRef<Probe::Operand> operands, const HostArray &result,
                    int64_t count, uint64_t seed, KnownPoints *known);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_COMPARISON_H
