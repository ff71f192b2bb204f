//===- Effects.cpp - Which memrefs may share memory -----------------------===//

#include "Dialect/Host/IR/Effects.h"
#include "Analysis/Aliases.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tensorcore;

Value host::findBuffer(Value view) {
  SmallVector<Value> buffers = findBuffers(view);
  if (buffers.size() != 1)
    return nullptr;
  view = buffers.front();
  Operation *op = view.getDefiningOp();
  if (isa_and_present<host::ResultOp>(op))
    return findBuffer(op->getOperand(0));
  return (op ? isa<memref::AllocOp, memref::GetGlobalOp>(op)
             : isa<func::FuncOp>(view.getParentBlock()->getParentOp()))
             ? view
             : nullptr;
}

bool host::mayOverlap(Value x, Value y) {
  if (!isa<BaseMemRefType>(x.getType()) || !isa<BaseMemRefType>(y.getType()))
    return false;
  SmallVector<Value> others = llvm::map_to_vector(findBuffers(y), findBuffer);
  return llvm::is_contained(others, nullptr) ||
         llvm::any_of(llvm::map_range(findBuffers(x), findBuffer),
                      [&](Value buffer) {
                        return !buffer || llvm::is_contained(others, buffer);
                      });
}

/// The slices that `view` is taken through, from the last to the first.
static SmallVector<memref::SubViewOp> findSlices(Value view) {
  SmallVector<memref::SubViewOp> slices;
  while (auto slice = skipWholeViews(view).getDefiningOp<memref::SubViewOp>()) {
    slices.push_back(slice);
    view = slice.getSource();
  }
  return slices;
}

/// Whether `x` ends before `y` starts, along some dimension of their source.
static bool endsBefore(memref::SubViewOp x, memref::SubViewOp y) {
  for (auto [offset, size, step, start, otherStep] : llvm::zip_equal(
           x.getStaticOffsets(), x.getMixedSizes(), x.getStaticStrides(),
           y.getMixedOffsets(), y.getStaticStrides())) {
    if (step != 1 || otherStep <= 0 || offset < 0)
      continue;
    std::optional<int64_t> count = getConstantIntValue(size),
                           next = getConstantIntValue(start);
    if (count && next ? *next >= offset && *count <= *next - offset
                      : offset == 0 && size == start)
      return true;
  }
  return false;
}

bool host::mayShareElements(Value x, Value y) {
  if (!mayOverlap(x, y))
    return false;
  for (memref::SubViewOp one : findSlices(x))
    for (memref::SubViewOp other : findSlices(y))
      if (one.getSource() == other.getSource() &&
          (endsBefore(one, other) || endsBefore(other, one)))
        return false;
  return true;
}

bool host::mayWrite(Operation *op, ValueRange values) {
  auto overlaps = [&](Value written) {
    return llvm::any_of(values, [&](Value value) {
      return !written || mayOverlap(value, written);
    });
  };
  if (leavesArraysAlone(op))
    return false;
  // A launch that writes through a tensor map also lists the map's array.
  if (auto launch = dyn_cast<LaunchOp>(op))
    return llvm::any_of(launch.getOutputs(), overlaps);
  // To MLIR, an assertion in the op's body writes to unknown memory.
  if (auto structured = dyn_cast<DestinationStyleOpInterface>(op))
    return llvm::any_of(structured.getDpsInits(), overlaps);
  if (op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
      !isa<MemoryEffectOpInterface>(op))
    return llvm::any_of(op->getRegions(), [&](Region &region) {
      return llvm::any_of(region.getOps(), [&](Operation &inner) {
        return mayWrite(&inner, values);
      });
    });
  auto effects = getEffectsRecursively(op);
  return !effects ||
         llvm::any_of(*effects,
                      [&](const MemoryEffects::EffectInstance &effect) {
                        return isa<MemoryEffects::Write, MemoryEffects::Free>(
                                   effect.getEffect()) &&
                               overlaps(effect.getValue());
                      });
}

bool host::isWrittenBetween(ValueRange values, Operation *first,
                            Operation *last) {
  for (Operation *op = first->getNextNode(); op != last; op = op->getNextNode())
    if (mayWrite(op, values))
      return true;
  return false;
}

SetVector<Value> host::getUsedValues(Operation *op) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

bool host::commute(Operation *op, Operation *other) {
  return leavesArraysAlone(other) ||
         (!mayWrite(other, getUsedValues(op).getArrayRef()) &&
          !mayWrite(op, getUsedValues(other).getArrayRef()));
}

bool host::leavesArraysAlone(Operation *op) {
  return isMemoryEffectFree(op) || isa<ChecksOp, RequireOp, ResultOp>(op) ||
         hasSingleEffect<MemoryEffects::Allocate>(op);
}
