//===- Aliases.cpp - Values that refer to a buffer ------------------------===//

#include "Analysis/Aliases.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace mlir::tensorcore;

SetVector<Value> tensorcore::getAliases(Value buffer) {
  SetVector<Value> aliases;
  aliases.insert(buffer);
  for (size_t next = 0; next < aliases.size(); ++next) {
    Value alias = aliases[next];
    for (OpOperand &use : alias.getUses()) {
      Operation *user = use.getOwner(), *parent = user->getParentOp();
      if (user->hasTrait<OpTrait::ReturnLike>() &&
          use.getOperandNumber() < parent->getNumResults())
        aliases.insert(parent->getResult(use.getOperandNumber()));
      for (Value result : user->getResults())
        if (!result.getType().isIntOrIndexOrFloat())
          aliases.insert(result);
    }
  }
  return aliases;
}

SmallVector<Value> tensorcore::findBuffers(Value view) {
  SmallVector<Value> buffers;
  SetVector<Value> views;
  views.insert(view);
  for (size_t next = 0; next < views.size(); ++next) {
    view = views[next];
    Operation *op = view.getDefiningOp();
    if (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                        memref::ExpandShapeOp, memref::ExtractStridedMetadataOp,
                        memref::ReinterpretCastOp, memref::SubViewOp,
                        memref::TransposeOp>(op))
      views.insert(op->getOperand(0));
    else if (isa_and_present<arith::SelectOp>(op))
      views.insert_range(op->getOperands().drop_front());
    else if (isa_and_present<scf::IfOp>(op))
      for (Region &branch : op->getRegions())
        views.insert(branch.front().back().getOperand(
            cast<OpResult>(view).getResultNumber()));
    else
      buffers.push_back(view);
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
      if (effect.getEffectOnFullRegion() && op->getBlock() == block)
        overwritten.insert(skipWholeViews(effect.getValue()));
    }
  };
  for (Operation *holder : findUsersIn(block, buffer))
    holder->walk(visit);
  return use;
}
