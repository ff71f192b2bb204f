//===- Dialect.cpp - The tensorcore dialect -------------------------------===//

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/InliningUtils.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::tensorcore;

#include "tensorcore/Dialect/TensorCore/IR/TensorCoreDialect.cpp.inc"

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void TensorCoreDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "tensorcore/Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"
      >();
  addInterfaces<Inliner>();
  declarePromisedInterface<bufferization::BufferizableOpInterface, GemmOp>();
}

LogicalResult
TensorCoreDialect::verifyOperationAttribute(Operation *op,
                                            NamedAttribute attribute) {
  if (attribute.getName() != kTargetName)
    return op->emitError("unknown attribute ") << attribute.getName();
  if (!isa<ModuleOp>(op) || !isa<TargetAttr>(attribute.getValue()))
    return op->emitError() << "'" << kTargetName
                           << "' must be a #tensorcore.target on a module";
  return success();
}

Target tensorcore::getTarget(Operation *op) {
  for (; op; op = op->getParentOp()) {
    if (auto target =
            op->getAttrOfType<TargetAttr>(TensorCoreDialect::kTargetName)) {
      const Chip &chip = llvm::cantFail(findChip(target.getChip()));
      return {&chip, target.getSmCount().value_or(chip.card.smCount)};
    }
  }
  return {&getDefaultChip(), getDefaultChip().card.smCount};
}

std::optional<ElementType> tensorcore::getHardwareType(Type type) {
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  if (type.isF32())
    return ElementType::F32;
  return std::nullopt;
}
