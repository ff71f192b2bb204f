//===- Aliases.cpp - Values that refer to a buffer ------------------------===//

#include "Analysis/Aliases.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Lists each value that a branch or a loop forwards, with the block argument
/// or the result that receives it. Any other op forwards nothing. Unlike the
/// interface's own mappings, the list has a deterministic order.
static SmallVector<std::pair<Value, Value>> getForwardedValues(Operation *op) {
  SmallVector<std::pair<Value, Value>> edges;
  auto branch = dyn_cast_if_present<RegionBranchOpInterface>(op);
  if (!branch)
    return edges;
  for (RegionBranchPoint point : branch.getAllRegionBranchPoints()) {
    SmallVector<RegionSuccessor> successors;
    branch.getSuccessorRegions(point, successors);
    for (RegionSuccessor successor : successors)
      for (auto [from, to] :
           llvm::zip(branch.getSuccessorOperands(point, successor),
                     successor.getSuccessorInputs()))
        edges.emplace_back(from, to);
  }
  return edges;
}

SetVector<Value> tensorcore::getAliases(Value buffer) {
  SetVector<Value> aliases;
  aliases.insert(buffer);
  for (size_t next = 0; next < aliases.size(); ++next) {
    Value alias = aliases[next];
    for (Operation *user : alias.getUsers()) {
      bool isForwarded = false;
      for (auto [from, to] : getForwardedValues(
               user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp()
                                                       : user))
        if (from == alias) {
          aliases.insert(to);
          isForwarded = true;
        }
      // Any other user may return a view of its operand.
      for (Value result : user->getResults())
        if (!isForwarded && !result.getType().isIntOrIndexOrFloat())
          aliases.insert(result);
    }
  }
  return aliases;
}

/// The values that `view` is directly a view of, or may be equal to.
static SmallVector<Value> getSources(Value view) {
  Operation *op = view.getDefiningOp();
  if (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                      memref::ExpandShapeOp, memref::ExtractStridedMetadataOp,
                      memref::ReinterpretCastOp, memref::SubViewOp,
                      memref::TransposeOp>(op))
    return {op->getOperand(0)};
  if (isa_and_present<arith::SelectOp>(op))
    return {op->getOperand(1), op->getOperand(2)};
  SmallVector<Value> sources;
  for (auto [from, to] :
       getForwardedValues(op ? op : view.getParentBlock()->getParentOp()))
    if (to == view)
      sources.push_back(from);
  return sources;
}

SmallVector<Value> tensorcore::findBuffers(Value view) {
  SmallVector<Value> buffers;
  SetVector<Value> views;
  views.insert(view);
  for (size_t next = 0; next < views.size(); ++next) {
    SmallVector<Value> sources = getSources(views[next]);
    if (sources.empty())
      buffers.push_back(views[next]);
    views.insert_range(sources);
  }
  return buffers;
}

SmallVector<Operation *> tensorcore::findUsersIn(Block *block, Value buffer) {
  SmallVector<Operation *> users;
  for (Value alias : getAliases(buffer))
    for (Operation *user : alias.getUsers())
      if (Operation *ancestor = block->findAncestorOpInBlock(*user);
          ancestor && !isa<memref::DeallocOp>(user))
        users.push_back(ancestor);
  llvm::sort(users, [](Operation *a, Operation *b) {
    return a != b && a->isBeforeInBlock(b);
  });
  users.erase(llvm::unique(users), users.end());
  return users;
}

Value tensorcore::skipWholeViews(Value view) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp, memref::TransposeOp>(
      view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return view;
}

/// Whether `view` is one of `wholes`, or is a subview of one.
static bool isPartOf(Value view, const DenseSet<Value> &wholes) {
  view = skipWholeViews(view);
  auto part = view.getDefiningOp<memref::SubViewOp>();
  return wholes.contains(view) || (part && isPartOf(part.getSource(), wholes));
}

/// Whether `op` runs whenever `block` does. A region with no terminator only
/// groups its ops.
static bool alwaysRuns(Operation *op, Block *block) {
  while (op->getBlock() != block &&
         op->getParentOp()->hasTrait<OpTrait::NoTerminator>())
    op = op->getParentOp();
  return op->getBlock() == block;
}

BufferUse tensorcore::getBufferUse(Value buffer) {
  SetVector<Value> aliases = getAliases(buffer);
  Block *block = buffer.getParentBlock();
  BufferUse use;
  DenseSet<Value> overwritten;
  auto visit = [&](MemoryEffectOpInterface op) {
    SmallVector<MemoryEffects::EffectInstance> effects;
    op.getEffects(effects);
    llvm::erase_if(effects, [&](const MemoryEffects::EffectInstance &effect) {
      return !aliases.contains(effect.getValue());
    });
    for (const MemoryEffects::EffectInstance &effect : effects)
      if (isa<MemoryEffects::Read>(effect.getEffect()))
        use.read |= !isPartOf(effect.getValue(), overwritten);
    for (const MemoryEffects::EffectInstance &effect : effects) {
      if (!isa<MemoryEffects::Write>(effect.getEffect()))
        continue;
      use.written = true;
      if (effect.getEffectOnFullRegion() && alwaysRuns(op, block))
        overwritten.insert(skipWholeViews(effect.getValue()));
    }
  };
  for (Operation *holder : findUsersIn(block, buffer))
    holder->walk(visit);
  return use;
}
