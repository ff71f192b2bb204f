//===- Dims.h - Dimensions and elements of arrays -------------------------===//

#ifndef TENSORCORE_BUILDER_DIMS_H
#define TENSORCORE_BUILDER_DIMS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace mlir::tensorcore {

/// An input of an elementwise computation: the array, and the map from the
/// result's indices to the array's.
using ElementInput = std::pair<Value, AffineMap>;

/// One dimension of a tensor or a memref.
struct OperandDim {
  Value array;
  int64_t dim;

  int64_t getSize() const {
    return cast<ShapedType>(array.getType()).getDimSize(dim);
  }
};

/// The size of the first of `dims` that has a static one, or else `kDynamic`.
inline int64_t getStaticSize(ArrayRef<OperandDim> dims) {
  for (OperandDim dim : dims)
    if (ShapedType::isStatic(dim.getSize()))
      return dim.getSize();
  return ShapedType::kDynamic;
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_DIMS_H
