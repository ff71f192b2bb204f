//===- Effects.cpp - Which memrefs may share memory -----------------------===//

#include "Dialect/Host/IR/Effects.h"
#include "Analysis/Aliases.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The allocation, constant or argument that `view` refers to, or null if that
/// depends on the call.
static Value findBuffer(Value view) {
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
  return !findBuffer(x) || !findBuffer(y) || findBuffer(x) == findBuffer(y);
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

bool host::leavesArraysAlone(Operation *op) {
  return isMemoryEffectFree(op) || isa<ChecksOp, RequireOp, ResultOp>(op) ||
         hasSingleEffect<MemoryEffects::Allocate>(op);
}
