//===- Arrays.cpp - MLIR's types as the C API's ---------------------------===//

#include "tensorcore/Support/Arrays.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

std::optional<TcElementType> tensorcore::getArrayElementType(Type type) {
  if (!isa<Float16Type, BFloat16Type, Float32Type>(type))
    return std::nullopt;
  return TcElementType{uint8_t(type.isBF16() ? TC_BFLOAT : TC_FLOAT),
                       uint8_t(type.getIntOrFloatBitWidth()), 1};
}

static bool isGlobalMemory(Attribute space) {
  if (auto named = dyn_cast_if_present<gpu::AddressSpaceAttr>(space))
    return named.getValue() == gpu::AddressSpace::Global;
  // NVPTX numbers global memory 1.
  return !space || isOneInteger(space);
}

LogicalResult tensorcore::checkArgumentType(Location loc, Type type) {
  auto error = [&] { return emitError(loc, "an argument of type ") << type; };
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref || !memref.isStrided() ||
      !getArrayElementType(memref.getElementType()))
    return error() << " is not an array of f16, bf16 or f32";
  if (!isGlobalMemory(memref.getMemorySpace()))
    return error() << " is not in global memory";
  // Sizes are not checked for overflow again after this.
  constexpr uint64_t kMaxElements = uint64_t(1) << 40;
  uint64_t span = 0, elements = 1;
  for (auto [size, stride] :
       llvm::zip(memref.getShape(), memref.getStridesAndOffset().first)) {
    if (size < 1 || stride < 0)
      return error() << " must have static, positive sizes and strides";
    span = llvm::SaturatingMultiplyAdd<uint64_t>(size - 1, stride, span);
    elements = llvm::SaturatingMultiply<uint64_t>(elements, size);
  }
  if (std::max(span, elements) >= kMaxElements)
    return error() << " must span fewer than 2^40 elements";
  return success();
}
