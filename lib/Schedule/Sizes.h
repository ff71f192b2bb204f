//===- Sizes.h - The sizes that calls may bring ---------------------------===//

#ifndef TENSORCORE_SCHEDULE_SIZES_H
#define TENSORCORE_SCHEDULE_SIZES_H

#include "Dialect/TensorCore/IR/Ranges.h"

namespace mlir::tensorcore {

/// The extents by which every family measures a call. They are the fields of
/// `#tensorcore.bounds`.
struct Sizes {
  int64_t batch, m, n, k;
};

/// Names one member of `Sizes`.
using Extent = int64_t Sizes::*;
inline constexpr Extent kExtents[] = {&Sizes::batch, &Sizes::m, &Sizes::n,
                                      &Sizes::k};

/// A box of sizes. Both corners are included, and they are equal along an
/// extent that is static.
struct SizeBounds {
  /// The box of `ranges`, narrowed to the op's `bounds`. Reports an empty one.
  static FailureOr<SizeBounds> get(ScheduledOp op,
                                   std::array<SizeRange, 4> ranges);

  bool isStatic(Extent extent) const { return min.*extent == max.*extent; }
  bool isStatic() const {
    return llvm::all_of(kExtents, [&](Extent e) { return isStatic(e); });
  }

  /// The attribute for this box, without the extents that `whole` has static.
  BoundsAttr getAttr(MLIRContext *context, const SizeBounds &whole) const;

  /// Up to `count` sizes that stand for the calls. They are spread evenly on a
  /// log scale over the part of the box that is `typical`. A third are powers
  /// of two, and none is zero.
  SmallVector<Sizes> sample(int64_t count, const SizeBounds &typical) const;

  Sizes min, max;
};

/// The shapes of an op's arrays in one call, while they are being chosen.
class Shapes {
public:
  MutableArrayRef<int64_t> get(Value array);
  int64_t &operator[](OperandDim dim) { return get(dim.array)[dim.dim]; }

  /// The size that one of `dims` has already, if any has one.
  std::optional<int64_t> find(ArrayRef<OperandDim> dims);

  /// Gives all of `dims` that size, or else `wanted`, and returns the size.
  int64_t settle(ArrayRef<OperandDim> dims, int64_t wanted);

private:
  DenseMap<Value, SmallVector<int64_t>> shapes;
};

/// The sizes that all of `dims` may have. The range is reversed if there is
/// none.
inline SizeRange getCommonRange(ArrayRef<OperandDim> dims) {
  SizeRange range;
  for (OperandDim dim : dims)
    range = range.intersect(getRange(dim));
  return range;
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_SIZES_H
