//===- Loops.h - Loops that split as reshapes need ------------------------===//
//
// An index is a linear function of loops. To keep it linear through a reshape,
// a loop is split. If `x` is a collapse of 8x64 and `i` counts to 512, then
//
//   x[i] = source[i / 64, i % 64] = source[j, k]    with i = 64 j + k
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_LOOPS_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_LOOPS_H

#include "Builder/Arrangement.h"
#include "Dialect/TensorCore/Transforms/Formula/Extent.h"

namespace mlir::tensorcore::fusion {

struct Term {
  unsigned loop;
  Extent step;

  bool operator==(const Term &other) const {
    return loop == other.loop && step == other.step;
  }
};

struct Linear {
  Linear(int64_t offset = 0) : offset(offset) {}

  bool operator==(const Linear &other) const {
    return offset == other.offset && terms == other.terms;
  }
  Linear operator+(const Linear &other) const;
  /// A dynamic `factor` needs an offset of 0.
  Linear operator*(const Extent &factor) const;
  Linear operator-(const Linear &other) const { return *this + other * -1; }

  /// The step of `loop`, or 0.
  Extent getStep(unsigned loop) const;

  int64_t offset;
  SmallVector<Term, 2> terms;
};

/// An index into a dimension, and the size that its reader expects.
struct Coordinate {
  Linear index;
  Extent size;
};

class Loops {
public:
  /// Adds a loop, and returns the coordinate that it runs through.
  Coordinate add(const Extent &size);

  const Extent &getSize(unsigned loop) const { return sizes[loop]; }
  Extent getSize(ArrayRef<unsigned> group) const;

  /// The coordinate that counts through the loops of `group`.
  Coordinate join(ArrayRef<unsigned> group) const;

  /// Rewrites `index` in the loops that exist now. Each appears once, the one
  /// with the largest step first, and none has a size of 1.
  Linear resolve(const Linear &index) const;

  /// The loops of `resolve(index)`.
  Group getLoops(const Linear &index) const;

  /// The lowest and the highest value, if they are static.
  std::optional<std::pair<int64_t, int64_t>>
  getRange(const Linear &index) const;

  /// Whether `index` takes each value from 0 to `size` - 1 once.
  bool covers(const Linear &index, const Extent &size) const;

  /// Whether `index` is known to stay within a dimension of `size`.
  bool isWithin(const Linear &index, const Extent &size) const;

  /// The quotient and the remainder, if splitting loops makes them linear.
  std::optional<std::pair<Linear, Linear>> divide(const Linear &index,
                                                  const Extent &divisor);

  /// Replaces two loops with one, which it returns. In every index that is used
  /// afterward, `outer` must continue where `inner` ends.
  unsigned merge(unsigned outer, unsigned inner);

private:
  SmallVector<Extent> sizes;
  /// What has replaced a loop that was split or merged.
  SmallVector<std::optional<Linear>> replacements;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_LOOPS_H
