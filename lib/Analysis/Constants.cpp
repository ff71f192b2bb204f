//===- Constants.cpp - Arrays known at compile time -----------------------===//

#include "Analysis/Constants.h"

#include "Builder/ArrayTypes.h"

using namespace mlir;
using namespace mlir::tensorcore;

static memref::GlobalOp findGlobal(Value array) {
  auto read = array.getDefiningOp<memref::GetGlobalOp>();
  return read ? SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
                    read, read.getNameAttr())
              : nullptr;
}

std::optional<ConstantArray> ConstantArray::get(Value array) {
  memref::GlobalOp global = findGlobal(array);
  ElementsAttr value = global ? global.getConstantInitValue() : nullptr;
  if (!value)
    return std::nullopt;
  // A few bytes of source can describe a splat of any size. A large one is
  // rearranged on the device instead, like an argument.
  constexpr int64_t kMaxSplatElements = 1 << 24;
  if (isa<SplatElementsAttr>(value) &&
      value.getNumElements() > kMaxSplatElements)
    return std::nullopt;
  std::optional<std::string> data = serializeConstant(value);
  if (!data)
    return std::nullopt;
  ConstantArray constant;
  constant.global = global;
  constant.data = std::move(*data);
  constant.bytes = global.getType().getElementTypeBitWidth() / 8;
  return constant;
}

Value ConstantArray::derive(ImplicitLocOpBuilder &b, StringRef suffix,
                            ShapedType type, ArrayRef<char> contents) const {
  auto made = cast<memref::GlobalOp>(global->clone());
  made.setType(cast<MemRefType>(type));
  made.setInitialValueAttr(DenseElementsAttr::getFromRawBuffer(
      RankedTensorType::get(type.getShape(), type.getElementType()), contents));
  made.setName((made.getName() + suffix).str());
  made.setPrivate();
  StringAttr name =
      SymbolTable(global->getParentOp()).insert(made, global->getIterator());
  return memref::GetGlobalOp::create(b, made.getType(), name.getValue());
}

void ConstantArray::eraseIfUnused(Value array) {
  memref::GlobalOp global = findGlobal(array);
  if (!global || !array.use_empty())
    return;
  array.getDefiningOp()->erase();
  if (global.isPrivate() && global.symbolKnownUseEmpty(global->getParentOp()))
    global.erase();
}
