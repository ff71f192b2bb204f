//===- Types.h - MLIR's element types as the hardware's -------------------===//

#ifndef TENSORCORE_BUILDER_TYPES_H
#define TENSORCORE_BUILDER_TYPES_H

#include "Hardware/Mma.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::tensorcore {

/// The hardware tables' name for `type`, if they have one.
std::optional<ElementType> getHardwareType(Type type);

Type getType(MLIRContext *context, ElementType type);

// These two take a type that the tables have.

inline int64_t getBitWidth(Type type) {
  return getBitWidth(*getHardwareType(type));
}

inline int64_t getByteWidth(Type type) {
  return getByteWidth(*getHardwareType(type));
}

/// What memory gives a number of `type`, or an element of it.
int64_t getStoredBytes(Type type);

/// The type of an array that holds `type`: f32 for TF32.
Type getStorageType(Type type);

/// Whether a contraction takes the type as its factors, and as its result.
inline bool isResultType(Type type) {
  return getHardwareType(type) && !type.isTF32();
}
inline bool isOperandType(Type type) {
  return isResultType(type) && !type.isInteger(32);
}

/// Whether one instruction takes the two as its factors.
bool areMmaCompatible(Type a, Type b);

/// The type in which products of `factor` are summed: f32, f64 or i32.
Type getAccumulatorType(Type factor);

inline bool isByteFloat(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_TYPES_H
