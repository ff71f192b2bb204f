//===- Clipping.h - TMA loads that stop at a length -----------------------===//
//
// TMA clips a box only at the end of a dimension. In the view here the rows of
// a box are a dimension of their own, and the two before it give any distance
// in vectors. To load n rows, a box starts n before the end of that dimension,
// and the rest become zeros. Its row 0 may then lie before the array. TMA
// faults on a base that is not mapped, so the distance is negative instead,
// modulo 2^64.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_CLIPPING_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_CLIPPING_H

#include "Builder/Int.h"

namespace mlir::tensorcore::attention {

class ClippedView {
public:
  /// Emits the host code, for an array of rank 4 and boxes of `rows`.
  ClippedView(ImplicitLocOpBuilder &b, Value array, int64_t rows);

  /// The indices in `view` that load `count` rows, from the three indices `at`.
  SmallVector<Value> locate(ArrayRef<Int> at, Int count) const;

  Value view;

private:
  ImplicitLocOpBuilder *b;
  int64_t rows;
  /// The array's first three strides, in 16-byte vectors.
  SmallVector<Int> strides;
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_CLIPPING_H
