//===- TileScheduler.cpp - Which block computes which tile ----------------===//

#include "Codegen/TileScheduler.h"

#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Gemm/Checks.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The groups run along M, which is the kernel's N after a swap.
template <typename T>
static BasicCoord<T> groupsFirst(const Schedule &s, BasicCoord<T> at) {
  return s.swap ? at.transpose() : at;
}

FailureOr<TileOrder> TileOrder::plan(const Product &product, bool promotes) {
  const Schedule &s = product.schedule;
  Coord tile = s.getClusterTile();
  BasicCoord<Int> grid{product.shape.row.divideCeil(tile.row),
                       product.shape.column.divideCeil(tile.column)};
  auto [rows, columns] = groupsFirst(s, grid);
  rows = rows.cast(64);
  // Each group can add a row of tiles that is not full.
  if (product.problem.groups)
    rows = (rows + product.groups.cast(64))
               .min(groupsFirst(s, product.shape).row.cast(64));
  constexpr int64_t kMaxSteps = int64_t(1) << 30;
  Int tiles = (rows * columns.cast(64)).min(kMaxSteps);
  for (Int size : product.batch)
    tiles = (tiles * size.cast(64)).min(kMaxSteps);
  Int steps = product.k.divideCeil(s.tileK);
  if (failed(emitRequire(
          product.b, tiles * steps.cast(64) * s.getClusterSize() < kMaxSteps,
          "the product takes 2^30 steps of its tile, or more")))
    return failure();

  TileOrder order{product, grid,         tiles.cast(32), steps,
                  tiles,   std::nullopt, promotes};
  if (s.splitsK()) {
    KSplit &split = order.split.emplace(product, order.tiles, steps, promotes);
    order.blocks = (split.wholeTiles == 0)
                       .select(split.runs, split.runs.like(s.streamK))
                       .cast(64);
  }
  order.blocks = order.blocks * s.getClusterSize();
  return order;
}

BasicCoord<Int> TileOrder::locate(Int number, Int rank,
                                  BasicCoord<Int> size) const {
  const Schedule &s = product.schedule;
  Int raster = size.row.min(s.raster);
  Int band = number / (raster * size.column);
  Int inBand = number % (raster * size.column);
  Int height = (size.row % raster).getConstant() == 0
                   ? raster
                   : (size.row - band * raster).min(raster).max(1);
  Int row = band * raster + inBand % height, column = inBand / height;
  // Odd bands run backwards, from the columns that are still in L2.
  if ((raster < size.row).getConstant() != 0)
    column = (band % 2 == 0).select(column, size.column - 1 - column);
  return {(row * s.cluster.row + rank % s.cluster.row) * s.tile.row,
          (column * s.cluster.column + rank / s.cluster.row) * s.tile.column};
}

Place TileOrder::locate(Int number, Int rank) const {
  if (product.batch.empty())
    return {{}, locate(number, rank, grid), product.shape};
  Int matrix = number / (grid.row * grid.column);
  SmallVector<Int> entry = product.batch;
  for (Int &index : llvm::reverse(llvm::drop_begin(entry))) {
    Int size = index;
    index = matrix % size;
    matrix = matrix / size;
  }
  entry[0] = matrix;
  return {entry, locate(number % (grid.row * grid.column), rank, grid),
          product.shape};
}

BlockWork::BlockWork(const TileOrder &order)
    : order(order), b(order.product.b), rank(b, 0), cluster(rank),
      clusters(rank), wholeTurns(rank), tailTurns(rank), tailSteps(rank),
      tailStride(rank), runStart(rank) {
  const Schedule &s = order.product.schedule;
  auto block = tile::BlockIdOp::create(b);
  rank = Int(b, block.getId()) % s.getClusterSize();
  cluster = Int(b, block.getId()) / s.getClusterSize();
  clusters = Int(b, block.getCount()) / s.getClusterSize();

  if (order.product.problem.groups) {
    countGroups();
  } else if (const std::optional<KSplit> &split = order.split) {
    wholeTurns = split->wholeTiles / std::max<int64_t>(1, s.streamK);
    runStart = split->getStart(cluster.min(split->runs));
    tailSteps = split->getStart((cluster + 1).min(split->runs)) - runStart;
    tailStride = tailSteps.min(order.steps - runStart % order.steps);
    tailTurns = s.streamK ? tailSteps.min(1) + (tailSteps - tailStride).min(1)
                          : tailTurns.like(1);
  } else {
    wholeTurns = (order.tiles + clusters - 1 - cluster) / clusters;
  }
}

/// The sizes of `count` groups from `first` on, as they are stored.
static SmallVector<Value> readGroups(const Product &product, Int first,
                                     int64_t count) {
  ImplicitLocOpBuilder &b = product.b;
  return tile::GetOp::create(b, SmallVector<Type>(count, b.getI32Type()),
                             ContractionOp(product.op).getGroups(),
                             Value(first.cast(64)))
      .getElements();
}

void BlockWork::checkGroups() const {
  if (!clamped)
    return;
  const Product &product = order.product;
  Int rows = groupsFirst(product.schedule, product.shape).row;
  auto check = [&](Int group, ValueRange state) -> SmallVector<Value> {
    Int left(b, state[0]), size(b, readGroups(product, group, 1)[0]);
    host::RequireOp::create(
        b, size <= left,
        "the size of group {} is {}, and must be from 0 to the {} rows that "
        "are left",
        ValueRange{group.cast(64),
                   arith::ExtSIOp::create(b, b.getI64Type(), size),
                   left.cast(64)});
    return {left - size.min(left)};
  };
  emitIf(b, clamped, [&] {
    emitLoop(b, Int(b, 0), product.groups, 1, Value(rows), check);
  });
}

void BlockWork::countGroups() {
  const Product &product = order.product;
  const Schedule &s = product.schedule;
  Int groups = product.groups, zero(b, 0);
  Int allRows = groupsFirst(s, product.shape).row;
  int64_t height = groupsFirst(s, s.getClusterTile()).row;
  // Every block waits for these loads, so many are in flight at once.
  int64_t atOnce =
      std::clamp<int64_t>(groups.getConstant().value_or(16), 1, 32);
  SmallVector<Value> counted = emitLoop(
      b, zero, groups, atOnce, {allRows, zero, zero},
      [&](Int first, ValueRange state) -> SmallVector<Value> {
        Int left(b, state[0]), rows(b, state[1]), lost(b, state[2]);
        for (auto [index, size] :
             llvm::enumerate(readGroups(product, first, atOnce))) {
          Int given = (first + int64_t(index) < groups).select({b, size}, zero);
          Int taken = given.maxSigned(0).min(left);
          lost = lost | (given ^ taken);
          left = left - taken;
          rows = rows + taken.divideCeil(height);
        }
        return {left, rows, lost};
      });
  clamped = Int(b, counted[2]) != 0;

  auto countTurns = [&](Int rows) {
    return (rows * groupsFirst(s, order.grid).column + clusters - 1 - cluster) /
           clusters;
  };
  Int rows(b, counted[1]);
  wholeTurns = countTurns(rows);
  tailTurns =
      countTurns(rows + Int(b, counted[0]).divideCeil(height)) - wholeTurns;
  tailSteps = tailTurns;
  tailStride = zero.like(1);
}

BlockWork::Cursor BlockWork::getCursor() const {
  // The next group, and the rows and the tiles that the one before it spans.
  return Cursor(order.product.problem.groups ? 5 : 0, Int(b, 0));
}

Place BlockWork::locateInGroups(Int number, Cursor &cursor) const {
  enum : uint8_t { Next, FirstRow, EndRow, FirstTile, EndTile };
  const Product &product = order.product;
  const Schedule &s = product.schedule;
  Int groups = product.groups;
  BasicCoord<Int> shape = groupsFirst(s, product.shape);
  Int columns = groupsFirst(s, order.grid).column;
  int64_t height = groupsFirst(s, s.getClusterTile()).row;

  cursor = emitWhile(
      b, cursor, [&](ValueRange at) { return Int(b, at[EndTile]) <= number; },
      [&](ValueRange at) -> SmallVector<Value> {
        Int group(b, at[Next]), row(b, at[EndRow]), tile(b, at[EndTile]);
        Int stored(b, readGroups(product, group.min(groups - 1), 1)[0]);
        // The rows that are left over form one more group.
        Int left = shape.row - row;
        Int size = (group < groups).select(stored.maxSigned(0).min(left), left);
        return {group + 1, row, row + size, tile,
                tile + size.divideCeil(height) * columns};
      });

  Int firstRow(b, cursor[FirstRow]), endRow(b, cursor[EndRow]);
  BasicCoord<Int> size{(endRow - firstRow).divideCeil(height), columns};
  BasicCoord<Int> origin = order.locate(number - Int(b, cursor[FirstTile]),
                                        rank, groupsFirst(s, size));
  return {{Int(b, cursor[Next]).min(groups) - 1},
          origin + groupsFirst(s, BasicCoord<Int>{firstRow, firstRow.like(0)}),
          groupsFirst(s, BasicCoord<Int>{endRow, shape.column})};
}

Work BlockWork::get(Int turn, Cursor &cursor) const {
  Int zero(b, 0), no(b, 0, /*bits=*/1), number = cluster + turn * clusters;
  if (!order.split && !order.product.problem.groups)
    return {order.locate(number, rank),
            zero,
            order.steps,
            turn * order.steps,
            no,
            zero,
            no};

  Int inTail = wholeTurns.getConstant() == 0 ? no.like(1) : wholeTurns <= turn;
  Int tailTurn = turn - turn.min(wholeTurns);
  Int position = turn.min(wholeTurns) * order.steps + tailTurn * tailStride;
  if (!order.split)
    return {locateInGroups(number, cursor),
            zero,
            inTail.select(tailStride, order.steps),
            position,
            no,
            zero,
            inTail};

  Int start = runStart + tailTurn * tailStride, tile = start / order.steps;
  Int length = (tailTurn == 0).select(tailStride, tailSteps - tailStride);
  return {
      order.locate(inTail.select(order.split->wholeTiles + tile, number), rank),
      inTail.select(start % order.steps, zero),
      inTail.select(length, order.steps),
      position,
      inTail,
      order.split->getSlot(cluster, tile, rank),
      no};
}

void BlockWork::forEach(
    Int first, int64_t stride,
    function_ref<void(Int, const Work &, ValueRange)> body) const {
  emitLoop(b, first, getCount(), stride, getCursor(),
           [&](Int turn, ValueRange carried) {
             Cursor cursor(carried);
             Work work = get(turn, cursor);
             body(turn, work, cursor);
             return cursor;
           });
}
