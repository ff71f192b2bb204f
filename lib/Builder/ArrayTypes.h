//===- ArrayTypes.h - MLIR's types as the C API's -------------------------===//

#ifndef TENSORCORE_BUILDER_ARRAYTYPES_H
#define TENSORCORE_BUILDER_ARRAYTYPES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

static_assert(ShapedType::kDynamic == TC_DYNAMIC);

/// An i1 is a bool of 8 bits, and an `index` is an i64.
std::optional<TcElementType> getArrayElementType(Type type);

/// Reports at `loc` unless a GPU's memory can hold an array of `type`. `what`
/// names it: "a temporary".
LogicalResult checkArrayType(Location loc, StringRef what, MemRefType type);

/// Reports at `loc` unless a caller can pass an array or a scalar for `type`.
LogicalResult checkArgumentType(Location loc, Type type);

/// The bytes of `value` as they lie in memory, or those of one element if all
/// are the same.
std::optional<std::string> serializeConstant(ElementsAttr value);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_ARRAYTYPES_H
