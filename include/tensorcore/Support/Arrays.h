//===- Arrays.h - MLIR's types as the C API's -----------------------------===//

#ifndef TENSORCORE_SUPPORT_ARRAYS_H
#define TENSORCORE_SUPPORT_ARRAYS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

std::optional<TcElementType> getArrayElementType(Type type);

/// Reports at `loc` unless a caller can pass an array for `type`.
LogicalResult checkArgumentType(Location loc, Type type);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_ARRAYS_H
