//===- Body.cpp - The scalar code in an op's region -----------------------===//

#include "Check/Source/Body.h"

#include "Dialect/Frontend/Frontend.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tensorcore::source;

Body::Body(Environment &environment, Block &block, unsigned loops)
    : environment(environment), block(block),
      arguments(block.getNumArguments()), start(arguments + loops),
      used(start.size()), carried(start.size()) {}

unsigned Body::addSlot(Estimate value) {
  start.push_back(value);
  carried.push_back(false);
  return start.size() - 1;
}

bool Body::isCarried(ValueRange values) {
  return llvm::any_of(values,
                      [&](Value value) { return carried[require(value)]; });
}

unsigned Body::addStep(ScalarFunction function, ValueRange operands) {
  auto from = llvm::map_to_vector<3>(
      operands, [&](Value operand) { return require(operand); });
  unsigned result = addSlot({});
  carried[result] = isCarried(operands);
  steps.push_back({std::move(function), from, result});
  return result;
}

unsigned Body::translate(OpResult result) {
  Operation *op = result.getOwner();
  auto index = dyn_cast<linalg::IndexOp>(op);
  if (auto loop = index ? std::optional<int64_t>(index.getDim())
                        : getFrontendIndex(op)) {
    used[getLoopSlot(*loop)] = true;
    return getLoopSlot(*loop);
  }
  if (isa<arith::ExtFOp>(op))
    return require(op->getOperand(0));
  // Both branches can run, because an undefined op only yields an unknown
  // value.
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    unsigned number = result.getResultNumber();
    return addStep(getSelect(result.getType()),
                   {branch.getCondition(),
                    branch.thenYield().getOperand(number),
                    branch.elseYield().getOperand(number)});
  }
  if (isa<tensor::ExtractOp, memref::LoadOp, tensor::DimOp, memref::DimOp>(
          op) &&
      environment.values.contains(op->getOperand(0)))
    return addStep(getArrayAccess(op, environment.get(op->getOperand(0))),
                   op->getOperands().drop_front());
  ScalarFunction function =
      isa<ShapedType>(result.getType()) ||
              llvm::any_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>)
          ? nullptr
          : getScalarFunction(result, isCarried(op->getOperands()));
  if (function)
    return addStep(std::move(function), op->getOperands());
  environment.refuse(op);
  return addSlot(Estimate::getUnknown());
}

unsigned Body::require(Value value) {
  if (auto found = slots.find(value); found != slots.end())
    return found->second;
  unsigned slot = 0;
  if (!block.getParent()->isAncestor(value.getParentRegion())) {
    slot = addSlot(environment.getScalar(value));
  } else if (auto argument = dyn_cast<BlockArgument>(value)) {
    slot = argument.getArgNumber();
    used[slot] = true;
    carried[slot] = firstCarried && slot >= *firstCarried;
  } else {
    slot = translate(cast<OpResult>(value));
  }
  return slots[value] = slot;
}

void Body::run(Frame &frame) const {
  SmallVector<Estimate, 3> operands;
  for (const Step &step : steps) {
    operands.clear();
    for (unsigned slot : step.operands)
      operands.push_back(frame[slot]);
    frame[step.result] = step.function(operands);
  }
}
