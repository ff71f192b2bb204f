//===- Ranges.h - The sizes that a dimension may have ---------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_RANGES_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_RANGES_H

#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// It saturates, and so gives a size that is refused like any above the limit.
inline int64_t multiplySizes(uint64_t a, uint64_t b) {
  return std::min<uint64_t>(llvm::SaturatingMultiply(a, b), INT64_MAX);
}

struct SizeRange {
  int64_t min = 0, max = INT64_MAX;

  SizeRange intersect(SizeRange other) const {
    return {std::max(min, other.min), std::min(max, other.max)};
  }

  SizeRange operator*(SizeRange other) const {
    return {multiplySizes(min, other.min), multiplySizes(max, other.max)};
  }
};

/// Follows a size back to the argument that may declare its range.
SizeRange getRange(OperandDim at);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_RANGES_H
