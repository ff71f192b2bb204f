//===- ArrayTypes.h - From MLIR's types to the C API's --------------------===//

#ifndef TENSORCORE_BUILDER_ARRAYTYPES_H
#define TENSORCORE_BUILDER_ARRAYTYPES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

static_assert(ShapedType::kDynamic == TC_DYNAMIC);

/// The C API's element type for `type`. An i1 is an 8-bit bool, and an `index`
/// is an i64.
std::optional<TcElementType> getArrayElementType(Type type);

/// Reports an error at `loc` unless GPU memory can hold an array of `type`.
/// `what` names the array in the message, as in "a temporary".
LogicalResult checkArrayType(Location loc, StringRef what, MemRefType type);

/// Reports an error at `loc` unless a caller can pass an array or a scalar of
/// `type`.
LogicalResult checkArgumentType(Location loc, Type type);

/// The bytes of `value` in memory order. A splat gives those of one element.
std::optional<std::string> serializeConstant(ElementsAttr value);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_ARRAYTYPES_H
