//===- BlockScan.cpp - Sums and minima across a block ---------------------===//

#include "Codegen/BlockScan.h"
#include "Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static Int exchange(ImplicitLocOpBuilder &b, Value value, int64_t distance) {
  return {
      b,
      ShuffleXorOp::create(b, value.getType(), value, distance).getResult(0)};
}

BlockSums tensorcore::scanBlock(ImplicitLocOpBuilder &b, int64_t threads,
                                Int value) {
  Int thread(b, ThreadIdOp::create(b)), zero = value.like(0);
  BlockSums sums{zero, value};
  for (int64_t distance = 1; distance < threads; distance *= 2) {
    Int other = exchange(b, sums.total, distance);
    sums = {sums.before + ((thread & distance) != 0).select(other, zero),
            sums.total + other};
  }
  return sums;
}

Int tensorcore::reduceBlock(ImplicitLocOpBuilder &b, int64_t threads, Int value,
                            function_ref<Int(Int, Int)> combine) {
  for (int64_t distance = 1; distance < threads; distance *= 2)
    value = combine(value, exchange(b, value, distance));
  return value;
}
