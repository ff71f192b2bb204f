//===- ArrayTypes.cpp - From MLIR's types to the C API's ------------------===//

#include "Builder/ArrayTypes.h"

#include "ABI/Limits.h"
#include "Builder/Scalars.h"
#include "Builder/Types.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

std::optional<TcElementType> tensorcore::getArrayElementType(Type type) {
  if (type.isIndex())
    return TcElementType{TC_INT, 64, 1};
  if (type.isSignlessInteger(1))
    return TcElementType{TC_BOOL, 8, 1};
  if (isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type))
    return TcElementType{uint8_t(type.isBF16() ? TC_BFLOAT : TC_FLOAT),
                         uint8_t(type.getIntOrFloatBitWidth()), 1};
  if (isByteFloat(type))
    return TcElementType{
        uint8_t(isa<Float8E5M2Type>(type) ? TC_FLOAT8_E5M2 : TC_FLOAT8_E4M3), 8,
        1};
  if (auto complex = dyn_cast<ComplexType>(type);
      complex && isa<Float32Type, Float64Type>(complex.getElementType()))
    return TcElementType{
        TC_COMPLEX,
        uint8_t(2 * complex.getElementType().getIntOrFloatBitWidth()), 1};
  // An integer of an odd width takes the next width that memory has.
  if (type.isInteger() && type.getIntOrFloatBitWidth() - 1 < 64)
    return TcElementType{uint8_t(type.isUnsignedInteger() ? TC_UINT : TC_INT),
                         uint8_t(8 * getStoredBytes(type)), 1};
  return std::nullopt;
}

static bool isGlobalMemory(Attribute space) {
  if (auto named = dyn_cast_if_present<gpu::AddressSpaceAttr>(space))
    return named.getValue() == gpu::AddressSpace::Global;
  // NVPTX numbers global memory 1.
  return !space || isOneInteger(space);
}

LogicalResult tensorcore::checkArrayType(Location loc, StringRef what,
                                         MemRefType type) {
  auto error = [&] { return emitError(loc, what) << " of type " << type; };
  if (!type.isStrided())
    return error() << " is not strided";
  Type element = type.getElementType();
  if (!isScalarType(element) || getStoredType(element) != element)
    return error() << " does not hold " << kElementTypeNames;
  if (!isGlobalMemory(type.getMemorySpace()))
    return error() << " is not in global memory";
  // Dynamic sizes and strides are checked at each call.
  uint64_t span = 0, elements = 1;
  for (auto [size, stride] :
       llvm::zip(type.getShape(), type.getStridesAndOffset().first)) {
    uint64_t minSize = std::max<int64_t>(size, 1);
    if (ShapedType::isStatic(stride))
      span = llvm::SaturatingMultiplyAdd<uint64_t>(minSize - 1,
                                                   std::abs(stride), span);
    elements = llvm::SaturatingMultiply(elements, minSize);
  }
  if (std::max(span, elements) >= uint64_t(runtime::kMaxElements))
    return error() << " must span fewer than 2^40 elements";
  return success();
}

LogicalResult tensorcore::checkArgumentType(Location loc, Type type) {
  if (auto memref = dyn_cast<MemRefType>(type))
    return checkArrayType(loc, "an argument", memref);
  if (type.isF32() || type.isF64() || type.isIndex() ||
      type.isSignlessInteger(32) || type.isSignlessInteger(64))
    return success();
  return emitError(loc, "an argument of type ")
         << type
         << " is neither a ranked array nor an f32, f64, i32, i64 or index";
}

std::optional<std::string> tensorcore::serializeConstant(ElementsAttr value) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    if (!blob || int64_t(blob->getData().size()) !=
                     value.getNumElements() *
                         getArrayElementType(value.getElementType())->bits / 8)
      return std::nullopt;
    return std::string(blob->getData().begin(), blob->getData().end());
  }
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (!dense)
    return std::nullopt;
  Type type = dense.getElementType();
  if (!type.isInteger() || (!type.isInteger(1) && getStoredType(type) == type))
    return std::string(dense.getRawData().begin(), dense.getRawData().end());
  std::string bytes;
  for (const APInt &each : dense.getValues<APInt>()) {
    uint64_t bits = type.isUnsignedInteger() || type.isInteger(1)
                        ? each.getZExtValue()
                        : each.getSExtValue();
    bytes.append(reinterpret_cast<char *>(&bits), getStoredBytes(type));
    if (dense.isSplat())
      break;
  }
  return bytes;
}
