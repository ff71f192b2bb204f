//===- Clipping.cpp - TMA loads that stop at a length ---------------------===//

#include "Kernels/Attention/Emit/Clipping.h"
#include "Builder/Types.h"
#include "Builder/Views.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// The distance to a box is split into this many low bits and the rest.
static constexpr int64_t kLowBits = 30;

ClippedView::ClippedView(ImplicitLocOpBuilder &b, Value array, int64_t rows)
    : b(&b), rows(rows) {
  int64_t vector = kVectorBytes / getStoredBytes(array.getType());
  // The stride of a dimension of size 1 may be anything.
  for (int64_t dim : llvm::seq(3)) {
    Int stride = getStride(b, array, dim) / vector;
    strides.push_back(
        (getSize(b, array, dim) == 1).select(stride.like(1), stride));
  }
  Int low(b, int64_t(1) << kLowBits, 64);
  view = restride(
      b, array, {low, low, low.like(rows), getSize(b, array, 3)},
      {low * vector, low.like(vector), strides[2] * vector, low.like(1)});
}

SmallVector<Value> ClippedView::locate(ArrayRef<Int> at, Int count) const {
  Int skipped = count.like(rows) - count;
  Int distance = at[0].cast(64) * strides[0] + at[1].cast(64) * strides[1] +
                 Int::fromSigned(*b, at[2] - skipped) * strides[2];
  constexpr int64_t kMask = (int64_t(1) << kLowBits) - 1;
  return {(distance >> kLowBits).cast(32) & kMask, distance.cast(32) & kMask,
          skipped, count.like(0)};
}
