//===- ElementTypes.cpp - Element types that kernels load -----------------===//

#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/SourceOps.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Whether kernels compute with `type` as another type than memory holds.
static bool isConvertedOnAccess(Type type) {
  return type.isIntOrIndex() && getArrayElementType(type) &&
         getStoredType(type) != type;
}

/// `arith` has only signless integers. A ui8 stays, as MMAs take it.
static Type dropSign(Type type) {
  if (!type.isInteger() || type.isUnsignedInteger(8))
    return type;
  return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth());
}

static Type convertType(Type type) {
  if (!isa<RankedTensorType, MemRefType>(type))
    return dropSign(type);
  Type element = getElementTypeOrSelf(type);
  Type stored =
      dropSign(isConvertedOnAccess(element) ? getStoredType(element) : element);
  if (auto memref = dyn_cast<MemRefType>(type))
    return MemRefType(MemRefType::Builder(memref).setElementType(stored));
  return cast<RankedTensorType>(type).clone(stored);
}

/// Makes `element` the stored form of what it was, and converts it for its
/// users.
static void convertLoaded(Value element) {
  Type type = element.getType();
  if (!isConvertedOnAccess(type))
    return;
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(element.getUses()));
  element.setType(getStoredType(type));
  ImplicitLocOpBuilder b(element.getLoc(), element.getContext());
  b.setInsertionPointAfterValue(element);
  Int bits(b,
           emitBitcast(b, element, b.getIntegerType(8 * getStoredBytes(type))));
  Value converted =
      type.isIndex()
          ? bits.toIndex()
          : emitBitcast(b, bits.cast(type.getIntOrFloatBitWidth()), type);
  for (OpOperand *use : uses)
    use->set(converted);
}

static void convertStored(OpOperand &use) {
  Value element = use.get();
  Type type = element.getType();
  if (!isConvertedOnAccess(type))
    return;
  ImplicitLocOpBuilder b(use.getOwner()->getLoc(), use.getOwner());
  if (type.isInteger())
    element =
        emitBitcast(b, element, b.getIntegerType(type.getIntOrFloatBitWidth()));
  Int wide =
      type.isUnsignedInteger() ? Int(b, element) : Int::fromSigned(b, element);
  use.set(
      emitBitcast(b, wide.cast(8 * getStoredBytes(type)), getStoredType(type)));
}

/// Converts where the elements of arrays enter and leave the op's scalar code.
static void convertAccesses(Operation *op) {
  if (isa<tensor::ExtractOp, memref::LoadOp>(op))
    return convertLoaded(op->getResult(0));
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    if (llvm::all_of(op->getOperandTypes(),
                     [](Type type) { return convertType(type) == type; }))
      return;
    linalg::GenericOp generic = generalize(structured);
    op = generic;
    for (OpOperand &operand : op->getOpOperands())
      if (!generic.isScalar(&operand))
        convertLoaded(generic.getMatchingBlockArgument(&operand));
  } else if (simt::isArrayOp(op)) {
    llvm::for_each(op->getRegion(0).getArguments(), convertLoaded);
  }
  if (isa<linalg::GenericOp, simt::ScanOp, simt::ScatterOp, tensor::PadOp>(op))
    llvm::for_each(op->getRegion(0).front().back().getOpOperands(),
                   convertStored);
}

static Attribute convertConstant(Attribute value) {
  auto elements = dyn_cast_if_present<ElementsAttr>(value);
  if (!elements || convertType(elements.getType()) == elements.getType())
    return value;
  auto type = cast<ShapedType>(convertType(elements.getType()));
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  std::optional<std::string> bytes = serializeConstant(elements);
  if (!bytes)
    return value;
  return DenseElementsAttr::getFromRawBuffer(type,
                                             {bytes->data(), bytes->size()});
}

/// Records the unsigned types that callers go on passing and getting.
static void convertSignature(func::FuncOp function) {
  auto findSeen = [](Type type) -> Attribute {
    Type element = getElementTypeOrSelf(type);
    if (!element.isUnsignedInteger() ||
        getElementTypeOrSelf(convertType(type)).isUnsignedInteger())
      return nullptr;
    return TypeAttr::get(getStoredType(element));
  };
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    if (Attribute seen = findSeen(type))
      function.setArgAttr(index, TensorCoreDialect::kElementTypeName, seen);
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    if (Attribute seen = findSeen(type))
      function.setResultAttr(index, TensorCoreDialect::kElementTypeName, seen);
  function.setType(FunctionType::get(
      function.getContext(),
      llvm::map_to_vector(function.getArgumentTypes(), convertType),
      llvm::map_to_vector(function.getResultTypes(), convertType)));
}

/// The dialect's own ops say in their types what their kernels load.
static WalkResult checkOperands(Operation *op) {
  if (isa_and_present<TensorCoreDialect>(op->getDialect()))
    for (Type type : op->getOperandTypes())
      if (isa<ShapedType>(type) && convertType(type) != type)
        return emitRefusal(op) << "for " << type << "; convert it to "
                               << getElementTypeOrSelf(convertType(type));
  return WalkResult::advance();
}

LogicalResult tensorcore::convertElementTypes(ModuleOp module) {
  if (module.walk(checkOperands).wasInterrupted())
    return failure();
  for (auto global : module.getOps<memref::GlobalOp>()) {
    global.setType(cast<MemRefType>(convertType(global.getType())));
    global.setInitialValueAttr(convertConstant(global.getInitialValueAttr()));
  }
  for (auto function : module.getOps<func::FuncOp>()) {
    function.walk(convertAccesses);
    convertSignature(function);
    function.walk<WalkOrder::PreOrder>([](Operation *op) {
      for (Value result : op->getResults())
        result.setType(convertType(result.getType()));
      for (Region &region : op->getRegions())
        for (Value argument : region.getArguments())
          argument.setType(convertType(argument.getType()));
      if (auto constant = dyn_cast<arith::ConstantOp>(op))
        constant.setValueAttr(
            cast<TypedAttr>(convertConstant(constant.getValue())));
    });
    function.walk([](UnrealizedConversionCastOp op) {
      if (llvm::equal(op.getOperandTypes(), op.getResultTypes()))
        replaceWithOutputs(op, op.getOperands());
    });
  }
  return success();
}
