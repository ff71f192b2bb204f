//===- Ranges.h - The sizes that a dimension may have ---------------------===//

#ifndef TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_RANGES_H
#define TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_RANGES_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// It saturates, and so gives a size that is refused like any above the limit.
inline int64_t multiplySizes(uint64_t a, uint64_t b) {
  return std::min<uint64_t>(llvm::SaturatingMultiply(a, b), INT64_MAX);
}

struct SizeRange {
  int64_t least = 0, most = INT64_MAX;

  SizeRange intersect(SizeRange other) const {
    return {std::max(least, other.least), std::min(most, other.most)};
  }

  SizeRange operator*(SizeRange other) const {
    return {multiplySizes(least, other.least), multiplySizes(most, other.most)};
  }
};

/// Follows a size back to the argument that may declare its range.
SizeRange getRange(OperandDim at);

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_RANGES_H
