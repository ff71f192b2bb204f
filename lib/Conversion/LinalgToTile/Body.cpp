//===- Body.cpp - The scalar work of an op --------------------------------===//

#include "Body.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::plain;

Body::Body(Block &block, ValueRange results)
    : block(&block), results(results), needed(results.begin(), results.end()) {
  for (Operation &op : llvm::reverse(block))
    if (llvm::any_of(op.getResults(), [&](Value v) { return needed.count(v); }))
      needed.insert_range(op.getOperands());
}

bool Body::reads(unsigned operand) const {
  if (!block)
    return operand < passed;
  return operand < block->getNumArguments() &&
         needed.contains(block->getArgument(operand));
}

SmallVector<Value> Body::emit(ImplicitLocOpBuilder &b, ArrayRef<Value> operands,
                              function_ref<Int(unsigned)> getIndex) const {
  if (!block)
    return SmallVector<Value>(operands.take_front(passed));
  IRMapping values;
  values.map(block->getArguments(), operands);
  for (Operation &op : *block) {
    if (llvm::none_of(op.getResults(),
                      [&](Value v) { return needed.count(v); }))
      continue;
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      values.map(index.getResult(), getIndex(index.getDim()).toIndex());
    else
      emitScalarOp(b, op, values);
  }
  return llvm::map_to_vector(
      results, [&](Value result) { return values.lookupOrDefault(result); });
}
