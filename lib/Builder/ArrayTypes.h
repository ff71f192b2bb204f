//===- ArrayTypes.h - From MLIR's types to the C API's --------------------===//

#ifndef TENSORCORE_BUILDER_ARRAYTYPES_H
#define TENSORCORE_BUILDER_ARRAYTYPES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "tensorcore-c/Array.h"

namespace mlir::tensorcore {

static_assert(ShapedType::kDynamic == TC_DYNAMIC);

/// The element types that a program's arrays may have, for messages.
inline constexpr StringLiteral kElementTypeNames =
    "f16, bf16, f32, f64, f8E4M3FN, f8E5M2, integers of up to 64 bits or, in a "
    "tensor, complex numbers";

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
