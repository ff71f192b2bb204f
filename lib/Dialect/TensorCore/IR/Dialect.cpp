//===- Dialect.cpp - The tensorcore dialect -------------------------------===//

#include "Dialect/TensorCore/IR/Convolution.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;

#include "Dialect/TensorCore/IR/TensorCoreDialect.cpp.inc"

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
#include "Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"
      >();
  addOperations<IndexOp, NeighborOp, ReduceOp>();
  addInterfaces<Inliner>();
}

LogicalResult
TensorCoreDialect::verifyOperationAttribute(Operation *op,
                                            NamedAttribute attribute) {
  if (attribute.getName() == kSelectName ||
      attribute.getName() == kLaunchesName)
    return success();
  if (attribute.getName() == Convolution::kSupportName ||
      attribute.getName() == Convolution::kSkipsPaddingName) {
    auto conv = dyn_cast<ConvOp>(op);
    if (conv ? conv.getPrologue().empty() : isa<ConvDataGradOp>(op))
      return success();
    return op->emitError() << attribute.getName()
                           << " is for a conv with no prologue, or a data "
                              "gradient";
  }
  if (attribute.getName() != kTargetName)
    return op->emitError("unknown attribute ") << attribute.getName();
  if (!isa<ModuleOp>(op) || !isa<TargetAttr>(attribute.getValue()))
    return op->emitError() << "'" << kTargetName
                           << "' must be a #tensorcore.target on a module";
  return success();
}

/// Returns null if `attribute` is no other view of the elements of `type`.
static Type applyElementType(Type type, Attribute attribute) {
  auto array = dyn_cast<ShapedType>(type);
  auto given = dyn_cast<TypeAttr>(attribute);
  if (!array || !array.hasRank() || !given)
    return nullptr;
  Type own = array.getElementType(), seen = given.getValue();
  if (seen.isUnsignedInteger() && own.isInteger(seen.getIntOrFloatBitWidth()))
    return array.clone(seen);
  auto memref = dyn_cast<MemRefType>(type);
  if ((!own.isF32() && !own.isF64()) || seen != ComplexType::get(own) ||
      array.getRank() == 0 || array.getShape().back() != 2 ||
      (memref && !memref.getLayout().isIdentity()))
    return nullptr;
  return MemRefType::get(array.getShape().drop_back(), seen);
}

Type tensorcore::getCallerType(BlockArgument argument) {
  Attribute seen = cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
                       .getArgAttr(argument.getArgNumber(),
                                   TensorCoreDialect::kElementTypeName);
  return seen ? applyElementType(argument.getType(), seen) : argument.getType();
}

LogicalResult TensorCoreDialect::verifyRegionArgAttribute(
    Operation *op, unsigned, unsigned index, NamedAttribute attribute) {
  Type type = cast<FunctionOpInterface>(op).getArgumentTypes()[index];
  if (attribute.getName() == kElementTypeName) {
    if (applyElementType(type, attribute.getValue()))
      return success();
    return op->emitError() << type << " cannot hold " << attribute.getValue();
  }
  if (attribute.getName() != kRangesName)
    return op->emitError("unknown attribute ") << attribute.getName();
  auto ranges = dyn_cast<ArrayAttr>(attribute.getValue());
  if (!ranges || !llvm::all_of(ranges, llvm::IsaPred<RangeAttr>))
    return op->emitError() << "'" << kRangesName
                           << "' must be a list of #tensorcore.range";
  auto array = dyn_cast<ShapedType>(type);
  llvm::SmallDenseSet<int64_t> seen;
  for (RangeAttr range : ranges.getAsRange<RangeAttr>()) {
    int64_t dim = range.getDim();
    if (!array || !array.hasRank() || dim < 0 || dim >= array.getRank() ||
        !array.isDynamicDim(dim))
      return op->emitError() << type << " has no dynamic dimension " << dim;
    if (!seen.insert(dim).second)
      return op->emitError() << "dimension " << dim << " has two ranges";
  }
  return success();
}

SmallVector<RangeAttr> tensorcore::getDeclaredRanges(BlockArgument argument) {
  auto function =
      dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (function && argument.getOwner()->isEntryBlock())
    if (auto ranges = function.getArgAttrOfType<ArrayAttr>(
            argument.getArgNumber(), TensorCoreDialect::kRangesName))
      return llvm::to_vector(ranges.getAsRange<RangeAttr>());
  return {};
}

TargetAttr tensorcore::findTargetAttr(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto target =
            op->getAttrOfType<TargetAttr>(TensorCoreDialect::kTargetName))
      return target;
  return nullptr;
}

Target tensorcore::getTarget(Operation *op) {
  TargetAttr target = findTargetAttr(op);
  if (!target)
    return {&getDefaultChip(), getDefaultChip().card};
  const Chip &chip = llvm::cantFail(findChip(target.getChip()));
  Card card = chip.card;
  card.smCount = target.getSmCount().value_or(card.smCount);
  card.l2KiB = target.getL2Kib().value_or(card.l2KiB);
  card.clockMHz = target.getClockMhz().value_or(card.clockMHz);
  card.memoryGBps = target.getMemoryGbps().value_or(card.memoryGBps);
  card.flopsPerCycle = target.getFlopsPerCycle().value_or(card.flopsPerCycle);
  return {&chip, card};
}
