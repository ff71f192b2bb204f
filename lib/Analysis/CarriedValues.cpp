//===- CarriedValues.cpp - What branches and loops pass on ----------------===//

#include "Analysis/CarriedValues.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tensorcore;

bool tensorcore::isControlFlow(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op);
}

SmallVector<CarriedValue> tensorcore::getCarriedValues(Operation *op) {
  SmallVector<CarriedValue> all;
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (auto [index, result] : llvm::enumerate(branch.getResults()))
      all.push_back({{&branch.thenYield()->getOpOperand(index),
                      &branch.elseYield()->getOpOperand(index)},
                     {result}});
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [index, init] : llvm::enumerate(loop.getInitArgsMutable()))
      all.push_back({{&init, &loop.getBody()->back().getOpOperand(index)},
                     {loop.getRegionIterArg(index), loop.getResult(index)}});
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [index, init] : llvm::enumerate(loop.getInitsMutable()))
      all.push_back({{&init, &loop.getYieldOp()->getOpOperand(index)},
                     {loop.getBeforeArguments()[index]}});
    for (auto [index, result] : llvm::enumerate(loop.getResults()))
      all.push_back({{&loop.getConditionOp().getArgsMutable()[index]},
                     {loop.getAfterArguments()[index], result}});
  }
  return all;
}

Value tensorcore::findInvariant(const CarriedValue &carried,
                                ArrayRef<CarriedValue> all) {
  SetVector<const CarriedValue *> reached;
  reached.insert(&carried);
  Value only;
  for (size_t next = 0; next < reached.size(); ++next) {
    for (OpOperand *source : reached[next]->sources) {
      const auto *earlier = llvm::find_if(all, [&](const CarriedValue &each) {
        return llvm::is_contained(each.receivers, source->get());
      });
      if (earlier != all.end())
        reached.insert(earlier);
      else if (only && only != source->get())
        return nullptr;
      else
        only = source->get();
    }
  }
  Operation *op = carried.sources.back()->getOwner()->getParentOp();
  return op->isAncestor(only.getParentBlock()->getParentOp()) ? nullptr : only;
}

SmallVector<Value> tensorcore::getSteeringValues(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getConditionOp().getCondition()};
  return op->getOperands().take_front(isa<scf::ForOp>(op) ? 3
                                                          : isa<scf::IfOp>(op));
}

SmallVector<Operation *> tensorcore::listHostOps(Operation *function) {
  SmallVector<Operation *> ops;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != function)
      ops.push_back(op);
    return op == function || isControlFlow(op) ? WalkResult::advance()
                                               : WalkResult::skip();
  });
  return ops;
}
