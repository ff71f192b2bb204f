//===- Types.cpp - From MLIR's types to the hardware's --------------------===//

#include "Builder/Types.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/Sequence.h"

using namespace mlir;
using namespace mlir::tensorcore;

Type tensorcore::getType(MLIRContext *context, ElementType type) {
  switch (type) {
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::F64:
    return Float64Type::get(context);
  case ElementType::TF32:
    return FloatTF32Type::get(context);
  case ElementType::E4M3:
    return Float8E4M3FNType::get(context);
  case ElementType::E5M2:
    return Float8E5M2Type::get(context);
  case ElementType::I8:
    return IntegerType::get(context, 8);
  case ElementType::U8:
    return IntegerType::get(context, 8, IntegerType::Unsigned);
  case ElementType::I32:
    return IntegerType::get(context, 32);
  }
  llvm_unreachable("every type has a case");
}

std::optional<ElementType> tensorcore::getHardwareType(Type type) {
  for (int index : llvm::seq_inclusive(0, int(ElementType::I32)))
    if (getType(type.getContext(), ElementType(index)) == type)
      return ElementType(index);
  return std::nullopt;
}

Type tensorcore::getStorageType(Type type) {
  return type.isTF32() ? Float32Type::get(type.getContext()) : type;
}

bool tensorcore::areMmaCompatible(Type a, Type b) {
  std::optional<ElementType> x = getHardwareType(a), y = getHardwareType(b);
  return x && y && getTypeClass(*x) == getTypeClass(*y);
}

Type tensorcore::getAccumulatorType(Type operand) {
  if (operand.isInteger())
    return IntegerType::get(operand.getContext(), 32);
  return operand.isF64() ? operand : Float32Type::get(operand.getContext());
}

int64_t tensorcore::getStoredBytes(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 8
                        : llvm::bit_ceil(llvm::divideCeil(
                              type.getIntOrFloatBitWidth(), 8));
}

Type tensorcore::getStoredType(Type type) {
  if (!type.isIntOrIndex() || type.isSignlessInteger(1))
    return type;
  auto integer = dyn_cast<IntegerType>(type);
  return IntegerType::get(type.getContext(), 8 * getStoredBytes(type),
                          integer ? integer.getSignedness()
                                  : IntegerType::Signless);
}
