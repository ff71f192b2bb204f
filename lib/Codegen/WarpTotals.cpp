//===- WarpTotals.cpp - Combining one value of each warp ------------------===//

#include "Codegen/WarpTotals.h"
#include "Codegen/Kernel.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

WarpTotals::WarpTotals(ImplicitLocOpBuilder &b, int64_t warps)
    : warps(warps), b(b),
      table(IndexOp::create(
          b, allocateBuffers(b, 1, getWarpTotalsTile(warps), b.getF32Type()),
          Int(b, 0))) {}

void WarpTotals::put(Value value, Int column) const {
  BufferPutOp::create(b, value, table,
                      Int(b, ThreadIdOp::create(b)) / kWarpSize, column);
}

Value WarpTotals::combine(Int column,
                          function_ref<Value(Value, Value)> combine) const {
  SmallVector<Value> values;
  for (int64_t warp : llvm::seq(warps))
    values.push_back(
        BufferGetOp::create(b, b.getF32Type(), table, Int(b, warp), column)
            .getResult(0));
  // A tree has a shorter chain of dependent instructions than a running total.
  for (size_t step = 1; step < values.size(); step *= 2)
    for (size_t index = 0; index + step < values.size(); index += 2 * step)
      values[index] = combine(values[index], values[index + step]);
  return values[0];
}
