//===- Ranges.h - The sizes that a dimension may have ---------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_RANGES_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_RANGES_H

#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// Multiplies two sizes. The product saturates, so an overflow is refused like
/// any other size above the limit.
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

/// The range of a dimension's size, found by following it back to an argument
/// that declares one.
SizeRange getRange(OperandDim at);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_RANGES_H
