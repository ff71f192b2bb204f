//===- Checks.cpp - What a host function may hold -------------------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/ArrayTypes.h"
#include "Builder/Scalars.h"
#include "Builder/SourceOps.h"
#include "Builder/Views.h"
#include "Conversion/Host/ControlFlow.h"
#include "Conversion/Host/HostFunction.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Runtime/HostABI.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tensorcore;

static bool isHostOp(Operation *op) {
  if (isHostArithmetic(op) || isControlFlow(op) ||
      (isa<arith::SelectOp>(op) && isa<MemRefType>(op->getResult(0).getType())))
    return true;
  if (auto size = dyn_cast<memref::DimOp>(op))
    return getFixedDim(size).has_value();
  return isa<affine::AffineApplyOp, affine::AffineMaxOp, affine::AffineMinOp,
             func::ReturnOp, scf::ConditionOp, scf::YieldOp, memref::AllocOp,
             memref::CastOp, memref::CollapseShapeOp, memref::DeallocOp,
             memref::ExpandShapeOp, memref::ExtractAlignedPointerAsIndexOp,
             memref::ExtractStridedMetadataOp, memref::GetGlobalOp,
             memref::ReinterpretCastOp, memref::SubViewOp, memref::TransposeOp,
             host::ChecksOp, host::FetchOp, host::LaunchOp, host::ObserveOp,
             host::RequireOp, host::ResultOp, tile::TensorMapOp>(op);
}

static LogicalResult checkHostOp(Operation *op) {
  if (isHostOp(op))
    return success();
  if (op->getName().getDialectNamespace() == "tensorcore")
    return emitError(op->getLoc(),
                     "the op has no kernel; run tensorcore-to-tile first");
  return emitRefusal(op) << "for the GPU";
}

/// An upper bound on the size of the kernel parameters for `type`, with
/// padding.
static size_t boundParameterBytes(Type type) {
  if (isa<tile::TensorMapType>(type))
    return sizeof(runtime::TensorMap) + alignof(runtime::TensorMap);
  size_t words = 1;
  if (auto array = dyn_cast<MemRefType>(type))
    words += tile::getPassedFields(array).size();
  return words * sizeof(int64_t);
}

static LogicalResult checkParameters(host::LaunchOp launch) {
  // Only newer chips and drivers accept more than 4 KiB of parameters.
  constexpr size_t kMaxParameterBytes = 4096;
  size_t bytes = 0;
  for (Value value :
       llvm::concat<Value>(launch.getInputs(), launch.getOutputs()))
    bytes += boundParameterBytes(value.getType());
  if (bytes <= kMaxParameterBytes)
    return success();
  return emitError(launch.getLoc())
         << "the op has too many operands: their addresses, sizes and strides "
         << "take " << bytes << " bytes, and the limit is "
         << kMaxParameterBytes;
}

static LogicalResult checkHostValues(Operation *op) {
  Location loc = op->getLoc();
  if (auto launch = dyn_cast<host::LaunchOp>(op))
    return checkParameters(launch);
  if (auto result = dyn_cast<host::ResultOp>(op))
    if (!isa<BlockArgument>(result.getBuffer()) ||
        !result.getBuffer().hasOneUse() ||
        !isa<func::FuncOp>(op->getParentOp()) ||
        result.getSizes().size() != result.getType().getNumDynamicDims())
      return op->emitOpError("must be the only use of an argument, outside any "
                             "branch, and have each dynamic size");
  if (isa<host::ObserveOp>(op))
    for (Type type : op->getOperandTypes())
      if (!getArrayElementType(getElementTypeOrSelf(type)))
        return op->emitOpError("cannot show a value of type ") << type;
  for (Type type : op->getResultTypes()) {
    if (isa<UnrankedMemRefType>(type))
      return emitError(loc, "an array must have a rank");
    auto array = dyn_cast<MemRefType>(type);
    // A view for a tensor map alone is never indexed, and may wrap around.
    if (!array ||
        (isa<memref::ReinterpretCastOp>(op) && !op->use_empty() &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<tile::TensorMapOp>)))
      continue;
    if (failed(checkArrayType(loc, "an array", array)))
      return failure();
    if (isa<memref::AllocOp, memref::GetGlobalOp>(op) &&
        !array.getLayout().isIdentity())
      return emitError(loc, "a temporary or a constant must be contiguous, and "
                            "have no layout");
  }
  return success();
}

/// The caller allocates a result before any kernel has run.
static LogicalResult checkResultSizes(func::FuncOp source) {
  FetchDependents dependents(source);
  for (auto result : source.getOps<host::ResultOp>())
    if (dependents.contains(result.getOperation()))
      return emitRefusal(result)
             << "with a result whose size depends on values on the device; "
                "return a result of the max size, and its length";
  return success();
}

LogicalResult tensorcore::checkHostFunction(func::FuncOp source) {
  if (!llvm::hasSingleElement(source.getBody()) || source.getNumResults())
    return emitError(source.getLoc(), "a host function has one block and no "
                                      "result; run tensorcore-bufferize first");
  auto checkAll = [&](LogicalResult (*check)(Operation *)) {
    return !source.getBody()
                .walk<WalkOrder::PreOrder>(
                    [&](Operation *op) { return WalkResult(check(op)); })
                .wasInterrupted();
  };
  // Check ops before types: an unsupported op makes a clearer error than the
  // buffers that it uses.
  return success(checkAll(checkHostOp) &&
                 llvm::all_of(source.getArguments(),
                              [](Value argument) {
                                return succeeded(checkArgumentType(
                                    argument.getLoc(), argument.getType()));
                              }) &&
                 checkAll(checkHostValues) &&
                 succeeded(checkResultSizes(source)));
}
