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

/// A value for each block, by the offset of the block's first element.
using Totals = std::map<std::pair<int64_t, int64_t>, Value>;

static Totals::key_type findBlock(Coord block, Coord at) {
  return {at.row - at.row % block.row, at.column - at.column % block.column};
}

/// Reduces the elements that the thread has of each block.
static Totals reduceOwn(ReduceOp reduce, const Subtile &subtile,
                        const Fragment &operand) {
  ImplicitLocOpBuilder &b = subtile.b;
  Coord block = reduce.getBlock();
  // A block that lies wholly outside is never stored, so it needs no mask.
  auto isRagged = [](Int end, int64_t side) {
    return side > 1 && end.getConstant().value_or(1) % side != 0;
  };
  bool masks = isRagged(subtile.end.row, block.row) ||
               isRagged(subtile.end.column, block.column);

  Totals totals;
  for (auto [index, element] : llvm::enumerate(operand.elements)) {
    Value term = masks ? arith::SelectOp::create(b, isInside(subtile, index),
                                                 element, reduce.getNeutral(b))
                       : element;
    Value &total = totals[findBlock(block, operand.getOffset(index))];
    total = total ? reduce.combine(b, total, term) : term;
  }
  return totals;
}

static Fragment reduceBlocks(ReduceOp reduce, const Subtile &subtile,
                             const Fragment &operand) {
  ImplicitLocOpBuilder &b = subtile.b;
  Coord block = reduce.getBlock();
  Totals totals = reduceOwn(reduce, subtile, operand);
  // Both sides of a butterfly combine the same two values, so every lane ends
  // with the same bits.
  for (int64_t lanes = 1; lanes < kWarpSize; lanes *= 2)
    if ((lanes < kLanesPerRow ? block.column : block.row) > 1)
      for (Value &total : llvm::make_second_range(totals))
        total = reduce.combine(b, total, shuffle(b, total, lanes)[0]);
  return operand.map([&](Value, size_t index) {
    return totals.at(findBlock(block, operand.getOffset(index)));
  });
}

SmallVector<BlockTotal> gemm::shareTotals(ReduceOp reduce,
                                          const Subtile &subtile,
                                          const Fragment &reduced) {
  Coord block = reduce.getBlock();
  SmallVector<BlockTotal> totals;
  for (auto [index, total] : llvm::enumerate(reduced.elements))
    if (Coord at = reduced.getOffset(index);
        at.row % block.row == 0 && at.column % block.column == 0)
      totals.push_back({total, subtile.origin + subtile.lane + at,
                        isInside(subtile, index) &
                            (subtile.lane.row % block.row == 0) &
                            (subtile.lane.column % block.column == 0)});
  return totals;
}

bool gemm::isOnlyStored(ContractionOp op, ReduceOp reduce) {
  return reduce.reducesRowsOnly() &&
         llvm::all_of(reduce->getUses(), [&](OpOperand &use) {
           return isa<YieldOp>(use.getOwner()) &&
                  getBlockReduce(op, use.getOperandNumber());
         });
}

/// Eight lanes hold the rows of a block. In each round a lane keeps half of its
/// totals and gives the others away, so eight blocks take 7 shuffles and
/// not 24.
SmallVector<BlockTotal> gemm::reduceToOwners(ReduceOp reduce,
                                             const Subtile &subtile,
                                             const Fragment &operand) {
  ImplicitLocOpBuilder &b = subtile.b;
  Int zero = subtile.lane.row.like(0);
  SmallVector<BlockTotal> totals;
  for (auto [offset, total] : reduceOwn(reduce, subtile, operand))
    totals.push_back({total,
                      {zero + offset.first, zero + offset.second},
                      Int(b, 1, /*bits=*/1)});
  for (int64_t rows = 1; rows * kLanesPerRow < kWarpSize; rows *= 2) {
    Int isUpper = (subtile.lane.row & rows) != 0;
    if (totals.size() % 2 != 0)
      totals.push_back(
          {totals.back().total, totals.back().at, isUpper.like(0)});
    SmallVector<BlockTotal> kept;
    for (size_t index = 0; index < totals.size(); index += 2) {
      const BlockTotal &lower = totals[index], &upper = totals[index + 1];
      auto choose = [&](Value x, Value y) {
        return b.createOrFold<arith::SelectOp>(isUpper, x, y);
      };
      Value given = choose(lower.total, upper.total);
      kept.push_back({reduce.combine(b, choose(upper.total, lower.total),
                                     shuffle(b, given, rows * kLanesPerRow)[0]),
                      {isUpper.select(upper.at.row, lower.at.row),
                       isUpper.select(upper.at.column, lower.at.column)},
                      isUpper.select(upper.isOwn, lower.isOwn)});
    }
    totals = std::move(kept);
  }
  Int firstRow = subtile.lane.row - subtile.lane.row % kReducedRows;
  for (BlockTotal &total : totals) {
    total.at = {subtile.origin.row + firstRow + total.at.row,
                subtile.origin.column + subtile.lane.column + total.at.column};
    total.isOwn = total.isOwn & (total.at.row < subtile.end.row) &
                  (total.at.column < subtile.end.column);
  }
  return totals;
}

Fragment gemm::emitExchange(Operation *exchange, const Subtile &subtile,
                            const Fragment &operand) {
  if (auto neighbor = dyn_cast<NeighborOp>(exchange))
    return readNeighbors(subtile.b, operand, int64_t(neighbor.getDistance()));
  return reduceBlocks(cast<ReduceOp>(exchange), subtile, operand);
}
