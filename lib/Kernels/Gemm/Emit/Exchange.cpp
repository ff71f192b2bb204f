//===- Exchange.cpp - An epilogue's neighbors and reductions --------------===//
//
// Columns that are a multiple of eight apart lie in one thread, and so do the
// two of a pair. Other values pass between the lanes of a warp.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Gemm/Emit/Exchange.h"
#include <map>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// A lane has two adjacent columns, and four lanes share a row.
static constexpr int64_t kLaneColumns = 2, kLanesPerRow = 4;

Int gemm::isInside(const Subtile &subtile, size_t index) {
  BasicCoord<Int> at =
      subtile.origin + subtile.lane + subtile.accumulators[0].getOffset(index);
  return (at.row < subtile.end.row) & (at.column < subtile.end.column);
}

Int gemm::startsBlock(const Subtile &subtile, size_t index, Coord block) {
  Coord offset = subtile.accumulators[0].getOffset(index);
  if (offset.row % block.row != 0 || offset.column % block.column != 0)
    return {subtile.b, 0, /*bits=*/1};
  return isInside(subtile, index) & (subtile.lane.row % block.row == 0) &
         (subtile.lane.column % block.column == 0);
}

static SmallVector<Value> shuffle(ImplicitLocOpBuilder &b, ValueRange values,
                                  int64_t lanes) {
  return tile::ShuffleXorOp::create(b, values.getTypes(), values, lanes)
      .getOthers();
}

static Fragment readNeighbors(ImplicitLocOpBuilder &b, const Fragment &operand,
                              int64_t distance) {
  if (kLaneColumns <= distance && distance < kLaneColumns * kLanesPerRow)
    return operand.with(shuffle(b, operand.elements, distance / kLaneColumns));
  DenseMap<std::pair<int64_t, int64_t>, Value> byOffset;
  for (auto [index, element] : llvm::enumerate(operand.elements))
    byOffset[{operand.getOffset(index).row, operand.getOffset(index).column}] =
        element;
  return operand.map([&](Value, size_t index) {
    Coord at = operand.getOffset(index);
    bool isUpper = at.column / distance % 2 != 0;
    return byOffset.at({at.row, at.column + (isUpper ? -distance : distance)});
  });
}

static Fragment reduceBlocks(ReduceOp reduce, const Subtile &subtile,
                             const Fragment &operand) {
  ImplicitLocOpBuilder &b = subtile.b;
  Coord block = reduce.getBlock();
  auto getKey = [&](size_t index) {
    Coord at = operand.getOffset(index);
    return std::pair(at.row / block.row, at.column / block.column);
  };
  // A block that lies wholly outside is never stored, so it needs no mask.
  auto isRagged = [](Int end, int64_t side) {
    return side > 1 && end.getConstant().value_or(1) % side != 0;
  };
  bool masks = isRagged(subtile.end.row, block.row) ||
               isRagged(subtile.end.column, block.column);

  std::map<std::pair<int64_t, int64_t>, Value> totals;
  for (auto [index, element] : llvm::enumerate(operand.elements)) {
    Value term = masks ? arith::SelectOp::create(b, isInside(subtile, index),
                                                 element, reduce.getNeutral(b))
                       : element;
    Value &total = totals[getKey(index)];
    total = total ? reduce.combine(b, total, term) : term;
  }
  // Both sides of a butterfly combine the same two values, so every lane ends
  // with the same bits.
  for (int64_t lanes = 1; lanes < kWarpSize; lanes *= 2)
    if ((lanes < kLanesPerRow ? block.column : block.row) > 1)
      for (Value &total : llvm::make_second_range(totals))
        total = reduce.combine(b, total, shuffle(b, total, lanes)[0]);
  return operand.map(
      [&](Value, size_t index) { return totals.at(getKey(index)); });
}

Fragment gemm::emitExchange(Operation *exchange, const Subtile &subtile,
                            const Fragment &operand) {
  if (auto neighbor = dyn_cast<NeighborOp>(exchange))
    return readNeighbors(subtile.b, operand, int64_t(neighbor.getDistance()));
  return reduceBlocks(cast<ReduceOp>(exchange), subtile, operand);
}
