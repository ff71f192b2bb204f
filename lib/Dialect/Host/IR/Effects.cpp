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

bool host::isWrittenBetween(ValueRange values, Operation *first,
                            Operation *last) {
  for (Operation *op = first->getNextNode(); op != last;
       op = op->getNextNode()) {
    if (leavesArraysAlone(op))
      continue;
    auto effects = getEffectsRecursively(op);
    if (!effects)
      return true;
    for (const MemoryEffects::EffectInstance &effect : *effects)
      if (isa<MemoryEffects::Write, MemoryEffects::Free>(effect.getEffect()) &&
          llvm::any_of(values, [&](Value value) {
            return !effect.getValue() || mayOverlap(value, effect.getValue());
          }))
        return true;
  }
  return false;
}

bool host::leavesArraysAlone(Operation *op) {
  return isMemoryEffectFree(op) || isa<RequireOp, ResultOp>(op) ||
         hasSingleEffect<MemoryEffects::Allocate>(op);
}
