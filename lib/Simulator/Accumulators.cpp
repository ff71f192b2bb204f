//===- Accumulators.cpp - Which values wgmma holds ------------------------===//

#include "Accumulators.h"

#include "mlir/IR/BuiltinOps.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::tensorcore;

static bool carriesAccumulator(Operation *op) {
  return isa<tile::WgmmaOp, tile::WgmmaFenceOp, tile::WgmmaWaitOp>(op);
}

/// The value in which the operand lives on, or null.
static Value getContinuation(OpOperand &use) {
  Operation *op = use.getOwner();
  if (carriesAccumulator(op))
    return op->getResult(0);
  if (auto branch = dyn_cast<BranchOpInterface>(op))
    return branch.getSuccessorBlockArgument(use.getOperandNumber())
        .value_or(BlockArgument());
  return {};
}

DenseSet<Value> sim::isolateAccumulators(Region &body) {
  SmallVector<Value> worklist;
  SmallVector<OpOperand *> uses;
  for (Operation &op : body.getOps()) {
    if (carriesAccumulator(&op))
      worklist.push_back(op.getResult(0));
    for (OpOperand &use : op.getOpOperands())
      if (isa<LLVM::LLVMStructType>(use.get().getType()))
        uses.push_back(&use);
  }

  DenseSet<Value> handles;
  while (!worklist.empty())
    if (Value value = worklist.pop_back_val();
        value && handles.insert(value).second)
      for (OpOperand &use : value.getUses())
        worklist.push_back(getContinuation(use));

  for (OpOperand *use : uses) {
    Operation *user = use->getOwner();
    bool needsHandle = handles.contains(getContinuation(*use));
    if (needsHandle == handles.contains(use->get()) ||
        isa<LLVM::ExtractValueOp>(user))
      continue;
    OpBuilder builder(user);
    auto conversion = UnrealizedConversionCastOp::create(
        builder, user->getLoc(), use->get().getType(), use->get());
    use->set(conversion.getResult(0));
    if (needsHandle)
      handles.insert(use->get());
  }
  return handles;
}
