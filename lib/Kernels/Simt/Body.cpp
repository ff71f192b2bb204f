//===- Body.cpp - The scalar work of an op --------------------------------===//

#include "Kernels/Simt/Body.h"
#include "Dialect/Tile/IR/Tile.h"

#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

Body::Body(Block &block, ValueRange results)
    : block(&block), results(results), needed(results.begin(), results.end()) {
  for (Operation &op : llvm::reverse(block))
    if (runs(op))
      needed.insert_range(op.getOperands());
}

bool Body::runs(Operation &op) const {
  return isa<host::RequireOp>(op) ||
         llvm::any_of(op.getResults(),
                      [&](Value v) { return needed.count(v); });
}

static Value gather(ImplicitLocOpBuilder &b, memref::LoadOp load,
                    const IRMapping &values) {
  auto get = tile::GetOp::create(
      b, load.getType(), load.getMemRef(),
      llvm::map_to_vector(load.getIndices(), [&](Value index) -> Value {
        return Int::fromIndex(b, values.lookupOrDefault(index));
      }));
  get.setChecked(true);
  return get.getResult(0);
}

bool Body::reads(unsigned operand) const {
  return operand < block->getNumArguments() &&
         needed.contains(block->getArgument(operand));
}

SmallVector<Value> Body::emit(ImplicitLocOpBuilder &b, ArrayRef<Value> operands,
                              function_ref<Int(unsigned)> getIndex) const {
  IRMapping values;
  values.map(block->getArguments(), operands);
  for (Operation &op : *block) {
    if (!runs(op))
      continue;
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      values.map(index.getResult(), getIndex(index.getDim()).toIndex());
    else if (auto load = dyn_cast<memref::LoadOp>(op))
      values.map(load.getResult(), gather(b, load, values));
    else
      emitScalarOp(b, op, values);
  }
  return llvm::map_to_vector(
      results, [&](Value result) { return values.lookupOrDefault(result); });
}
