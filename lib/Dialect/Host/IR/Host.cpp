//===- Host.cpp - The host dialect ----------------------------------------===//

#include "Dialect/Host/IR/Host.h"
#include "Builder/Views.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::host;

#include "Dialect/Host/IR/HostDialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/Host/IR/HostOps.cpp.inc"

void HostDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Host/IR/HostOps.cpp.inc"
      >();
}

// This dialect does not depend on `tc_tile`, so it refers to it by name.
static constexpr StringLiteral kKernelName = "tc_tile.kernel",
                               kTensorMapName = "tc_tile.tensor_map";

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *kernel = symbols.lookupNearestSymbolFrom(*this, getKernel());
  Attribute launch = kernel ? kernel->getAttr(kKernelName) : nullptr;
  if (!launch || launch.getAbstractAttribute().getName() != kKernelName)
    return emitOpError() << getKernel() << " is not a kernel";
  for (Value value : llvm::concat<Value>(getInputs(), getOutputs()))
    if (Type type = value.getType();
        !isStridedArray(value) && !type.isIntOrIndexOrFloat() &&
        type.getAbstractType().getName() != kTensorMapName)
      return emitOpError("cannot pass ") << type;
  return success();
}

LogicalResult ChecksOp::verify() {
  if (getLocations().size() != getMessages().size())
    return emitOpError("needs a location for each message");
  return success();
}

LogicalResult tensorcore::emitRequire(ImplicitLocOpBuilder &b, Int condition,
                                      const Twine &message,
                                      ArrayRef<Int> values) {
  std::optional<int64_t> known = condition.getConstant();
  if (known == 1)
    return success();
  std::string text = message.str();
  if (!known ||
      !llvm::all_of(values, [](Int value) { return value.getConstant(); })) {
    RequireOp::create(b, condition, text, llvm::to_vector_of<Value>(values));
    return success();
  }
  for (Int value : values)
    text.replace(text.find("{}"), 2, std::to_string(*value.getConstant()));
  return b.emitError(text);
}

LogicalResult
tensorcore::checkSameSize(ImplicitLocOpBuilder &b, ArrayRef<OperandDim> loop,
                          StringRef name,
                          function_ref<std::string(Value)> nameArray) {
  Int first = getSize(b, loop[0].array, loop[0].dim);
  for (OperandDim dim : llvm::drop_begin(loop)) {
    Int size = getSize(b, dim.array, dim.dim);
    if (failed(emitRequire(b, size == first,
                           name + " is {} in " + nameArray(loop[0].array) +
                               ", but {} in " + nameArray(dim.array),
                           {first, size})))
      return failure();
  }
  return success();
}

FusedOp RecomputedOp::getRows() { return cast<FusedOp>(getBody()->front()); }

LogicalResult RecomputedOp::verifyRegions() {
  if (!llvm::hasNItems(*getBody(), 2) || !isa<FusedOp>(getBody()->front()))
    return emitOpError("must hold a tc_host.fused and the op that reads it");
  return success();
}
