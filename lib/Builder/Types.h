//===- Types.h - From MLIR's types to the hardware's ----------------------===//

#ifndef TENSORCORE_BUILDER_TYPES_H
#define TENSORCORE_BUILDER_TYPES_H

#include "Hardware/Mma.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::tensorcore {

/// The hardware tables' name for `type`, if they have one.
std::optional<ElementType> getHardwareType(Type type);

Type getType(MLIRContext *context, ElementType type);

// `getBitWidth` and `getByteWidth` take only types that the hardware tables
// have.

inline int64_t getBitWidth(Type type) {
  return getBitWidth(*getHardwareType(type));
}

inline int64_t getByteWidth(Type type) {
  return getByteWidth(*getHardwareType(type));
}

/// The bytes that a scalar of `type`, or an element of an array of `type`,
/// takes in memory.
int64_t getStoredBytes(Type type);

/// The integer type in which memory holds an `index` or an integer of an odd
/// width. Any other type is returned unchanged.
Type getStoredType(Type type);

/// The type of an array that holds `type`: f32 for TF32.
Type getStorageType(Type type);

/// Whether a contraction accepts the type for its result, and for its operands.
inline bool isResultType(Type type) {
  return getHardwareType(type) && !type.isTF32();
}
inline bool isOperandType(Type type) {
  return isResultType(type) && !type.isInteger(32);
}

/// Whether one MMA instruction can take operands of these two types.
bool areMmaCompatible(Type a, Type b);

/// The accumulator type for operands of type `operand`: f32, f64 or i32.
Type getAccumulatorType(Type operand);

inline bool isByteFloat(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_TYPES_H
