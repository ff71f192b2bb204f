//===- Support.h - What the layout tests share ----------------------------===//

#ifndef TENSORCORE_TEST_UNIT_HARDWARE_SUPPORT_H
#define TENSORCORE_TEST_UNIT_HARDWARE_SUPPORT_H

#include "Hardware/Layout.h"

#include <ostream>
#include <random>

namespace mlir::tensorcore {

inline std::ostream &operator<<(std::ostream &out, Coord at) {
  return out << '(' << at.row << ", " << at.column << ')';
}

/// Draws the same numbers with every standard library, which the standard
/// distributions do not.
class Draw {
public:
  explicit Draw(unsigned seed) : engine(seed) {}

  int64_t below(int64_t limit) { return int64_t(engine() % limit); }
  Axis axis() { return below(2) ? Axis::Row : Axis::Column; }

private:
  std::mt19937 engine;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_TEST_UNIT_HARDWARE_SUPPORT_H
