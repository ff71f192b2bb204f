//===- Promote.cpp - Accumulator promotion and its scales -----------------===//

#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

LogicalResult tile::lower(Thread &t, TabulateOp op,
                          function_ref<LogicalResult(Block &)> lowerBody) {
  Layout layout = op.getType().getLayout();
  auto along = [&](auto at) { return op.getColumns() ? at.column : at.row; };
  // A warp's lanes span eight rows and eight columns, so they all share a value
  // if the granule is at least 8.
  int64_t granule = op.getGranule() >= 8 ? op.getGranule() : 1;
  Int first = along(layout.apply(Index::Warp, t.getGroupWarp(op)));
  if (granule == 1)
    first = first + along(layout.apply(Index::Lane, t.lane));

  Block &body = op.getBody().front();
  DenseMap<int64_t, Value> known;
  SmallVector<Value> registers;
  for (int64_t index : llvm::seq(layout.getSize(Index::Register))) {
    int64_t distance =
        along(layout.apply(Index::Register, index)) / granule * granule;
    Value &value = known[distance];
    if (!value) {
      t.set(body.getArgument(0), first + distance);
      if (failed(lowerBody(body)))
        return failure();
      value = t.get(body.getTerminator()->getOperand(0));
    }
    registers.push_back(value);
  }
  t.setRegisters(op, registers);
  return success();
}

LogicalResult tile::lower(Thread &t, PromoteOp op) {
  SmallVector<Value> totals = t.getRegisters(op.getTotal()),
                     partials = t.getRegisters(op.getPartial()), scales;
  for (Value table : op.getScales()) {
    SmallVector<Value> factors = t.getRegisters(table);
    for (auto [factor, before] : llvm::zip(factors, scales))
      factor = LLVM::FMulOp::create(t.b, before, factor);
    scales = factors;
  }
  for (auto [index, total] : llvm::enumerate(totals))
    total =
        scales.empty()
            ? Value(LLVM::FAddOp::create(t.b, total, partials[index]))
            : LLVM::FMAOp::create(t.b, partials[index], scales[index], total);
  t.setRegisters(op, totals);
  return success();
}
