//===- Balanced.cpp - Rows of tiles in a planned order --------------------===//

#include "Codegen/TileScheduler/Balanced.h"
#include "Builder/Views.h"
#include "Codegen/BlockScan.h"
#include "Codegen/Kernel.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// A thread of the planning kernel plans for one team.
static constexpr int64_t kMaxTeams = kMaxWarpsPerBlock * kWarpSize;
/// The start and the end of a work tile take about as long as so many k-tiles.
static constexpr int64_t kTileOverhead = 2;

static int64_t getTeamSize(int64_t blocks, int64_t heads) {
  int64_t size = 8;
  while (std::gcd(blocks, heads) % size != 0)
    --size;
  return size;
}

int64_t BalancedGrid::getMaxBlocks(int64_t wanted, int64_t heads) {
  return wanted / getTeamSize(wanted, heads) <= kMaxTeams ? wanted : kMaxTeams;
}

double BalancedGrid::getBytes(int64_t blocks, double rowTiles) {
  return 16 * (rowTiles + 1) + double(4 * (blocks + 1) * kFields) +
         3 * runtime::kWorkspaceAlignment;
}

/// The last index below `end` for which `holds`, which is true of a first part
/// of them that includes `begin`.
static Int findLast(ImplicitLocOpBuilder &b, Int begin, Int end,
                    function_ref<Int(Int)> holds) {
  return {
      b,
      emitWhile(
          b, {begin, end},
          [&](ValueRange now) { return Int(b, now[0]) + 1 < Int(b, now[1]); },
          [&](ValueRange now) -> SmallVector<Value> {
            Int low(b, now[0]), high(b, now[1]);
            Int middle = (low + high) / 2, isLow = holds(middle);
            return {isLow.select(middle, low), isLow.select(high, middle)};
          })[0]};
}

/// The body of the planning kernel. A cost is an i64 that counts k-tiles.
class BalancedGrid::Planner {
public:
  Planner(const BalancedGrid &grid, const Shape &shape, int64_t threads,
          Value costs)
      : grid(grid), shape(shape), b(grid.b), threads(threads), costs(costs),
        zero(b, 0), thread(b, ThreadIdOp::create(b)),
        team(thread.min(grid.teams - 1)), rowTiles(zero), tiles(zero) {}

  void run(int64_t tileRows, bool cuts) {
    rowTiles = listRows(tileRows);
    tiles = rowTiles * (shape.heads / grid.teamSize);
    // Each phase reads what other threads wrote in the one before.
    SyncOp::create(b, /*cluster=*/false);
    Int count = rowTiles;
    rowTiles = rowTiles.max(1);
    if (cuts)
      return share(sumCosts(count));
    Int waves = tiles / grid.teams;
    write(tiles, zero,
          waves +
              (deal({team, zero.like(grid.teams), waves}) < tiles).cast(32));
  }

private:
  Int listRows(int64_t tileRows) const {
    auto list = [&](Int first, ValueRange listed) -> SmallVector<Value> {
      Int batch = first + thread;
      Int count = (batch < shape.batch)
                      .select(shape.countRows(batch.min(shape.batch - 1)), zero)
                      .divideCeil(tileRows);
      // Bad offsets may give more rows than there are.
      BlockSums sums = scanBlock(b, threads, count.cast(64));
      auto clamp = [&](Int more) {
        return (Int(b, listed[0]).cast(64) + more)
            .min(shape.maxRowTiles.cast(64))
            .cast(32);
      };
      Int begin = clamp(sums.before);
      emitLoop(b, begin, clamp(sums.before + count.cast(64)), 1,
               [&](Int index) {
                 storeElements(b, {batch, (index - begin) * tileRows},
                               grid.rows, {index, zero});
               });
      return {clamp(sums.total)};
    };
    return {b, emitLoop(b, zero, shape.batch, threads, Value(zero), list)[0]};
  }

  /// Stores the cost of all the rows before each, and returns that of a head.
  Int sumCosts(Int count) const {
    Int none = zero.cast(64);
    auto sum = [&](Int first, ValueRange earlier) -> SmallVector<Value> {
      Int index = first + thread, own = index.min(count - 1);
      Int kTiles = shape.countKTiles({loadInt(b, grid.rows, {own, zero}), zero,
                                      loadInt(b, grid.rows, {own, zero + 1})});
      Int cost =
          (index < count).select(kTiles.max(1).cast(64) + kTileOverhead, none);
      BlockSums sums = scanBlock(b, threads, cost);
      emitIf(b, index < count, [&] {
        storeElements(b, Value(sums.before + cost + Int(b, earlier[0])), costs,
                      index + 1);
      });
      return {sums.total + Int(b, earlier[0])};
    };
    emitIf(b, thread == 0, [&] { storeElements(b, Value(none), costs, zero); });
    Int total(b, emitLoop(b, zero, count, threads, Value(none), sum)[0]);
    SyncOp::create(b, /*cluster=*/false);
    return total;
  }

  Int getCostBefore(Int rowTile) const { return loadInt(b, costs, rowTile); }

  /// Deals the team up to `waves` tiles, while they stay within `share`. Gives
  /// their number and their cost.
  std::pair<Int, Int> dealWithin(Int waves, Int share) const {
    auto step = [&](ValueRange now) -> SmallVector<Value> {
      Int wave(b, now[0]), load(b, now[1]), end(b, now[2]);
      Int rowTile = deal({team, zero.like(grid.teams), wave}) % rowTiles;
      Int next = load + getCostBefore(rowTile + 1) - getCostBefore(rowTile);
      Int fits = next <= share;
      return {wave + fits.cast(32), fits.select(next, load),
              fits.select(end, wave)};
    };
    SmallVector<Value> last = emitWhile(
        b, {zero, zero.cast(64), waves},
        [&](ValueRange now) { return Int(b, now[0]) < Int(b, now[2]); }, step);
    return {{b, last[0]}, {b, last[1]}};
  }

  void share(Int perHead) const {
    Int total = perHead * (shape.heads / grid.teamSize);
    Int due =
        total.divideCeil(grid.teams).max(kMinStreamKTiles + kTileOverhead);
    Int waves =
        reduceBlock(b, threads, dealWithin(tiles / grid.teams, due).first,
                    [](Int x, Int y) { return x.min(y); });
    Int dealt = waves * grid.teams;
    Int start =
        (dealt / rowTiles).cast(64) * perHead + getCostBefore(dealt % rowTiles);
    start = start +
            scanBlock(b, threads, due - dealWithin(waves, due).second).before;
    start = start.min(total);

    Int head = start / perHead.max(1), rest = start - head * perHead;
    Int rowTile = findLast(b, zero, rowTiles, [&](Int index) {
      return getCostBefore(index) <= rest;
    });
    Int kTile = (rest - getCostBefore(rowTile) - kTileOverhead).maxSigned(0);
    Int tile = head.cast(32) * rowTiles + rowTile;
    write(tile, kTile.cast(32), waves);
    SyncOp::create(b, /*cluster=*/false);
    countParts(tile, kTile.cast(32));
  }

  void countParts(Int tile, Int kTile) const {
    Int next = team + 1, cut = grid.read(next, StartTile);
    Int starts =
        (grid.read(next, StartKTile) != 0) & ((tile < cut) | (kTile == 0));
    emitIf(b, starts & (thread < grid.teams), [&] {
      Int last = findLast(b, next, zero.like(grid.teams), [&](Int other) {
        return grid.read(other, StartTile) <= cut;
      });
      storeElements(b, Value(last - team + 1), grid.shares,
                    {team, zero.like(Parts)});
    });
  }

  void write(Int tile, Int kTile, Int dealt) const {
    emitIf(b, thread < grid.teams, [&] {
      storeElements(b, {tile, kTile, dealt, zero, rowTiles}, grid.shares,
                    {team, zero});
    });
    emitIf(b, thread == 0, [&] {
      storeElements(b, {tiles, zero}, grid.shares,
                    {zero.like(grid.teams), zero});
    });
  }

  const BalancedGrid &grid;
  const Shape &shape;
  ImplicitLocOpBuilder &b;
  int64_t threads;
  Value costs;
  Int zero, thread, team;
  /// The rows of tiles in one head, and in all of a member's heads.
  Int rowTiles, tiles;
};

BalancedGrid::BalancedGrid(ImplicitLocOpBuilder &b, const Schedule &schedule,
                           const Target &target, const Shape &shape)
    : RowGrid(Int(b, 0)), b(b) {
  bool cuts = schedule.streamK > 0;
  int64_t blocks = cuts
                       ? schedule.streamK
                       : getMaxBlocks(schedule.getResidentClusters(target.card),
                                      shape.heads);
  teamSize = getTeamSize(blocks, shape.heads);
  teams = blocks / teamSize;
  clusters = Int(b, blocks);
  reductions = Int(b, cuts ? blocks : 0);
  slots = reductions * 2;

  rows = allocateWorkspace(b, {shape.maxRowTiles, Int(b, 2)}, b.getI32Type());
  shares = allocateWorkspace(b, {Int(b, teams + 1), Int(b, kFields)},
                             b.getI32Type());
  Value costs =
      cuts ? allocateWorkspace(b, shape.maxRowTiles + 1, b.getI64Type())
           : Value();
  int64_t threads = std::max<int64_t>(256, llvm::bit_ceil(uint64_t(teams)));
  KernelSpec spec{"plan", *target.chip, {rows, shares, costs}};
  spec.reusable = true;
  spec.setThreads(threads / kWarpSize, Int(b, threads, 64),
                  getBlockScanBytes(threads));
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, *target.chip);
    Planner(*this, shape, threads, costs).run(schedule.tile.row, cuts);
  });
}

Int BalancedGrid::read(Int team, Field field) const {
  return loadInt(b, shares, {team, team.like(field)});
}

RowTile BalancedGrid::locate(Int block, Int tile) const {
  Int rowTiles = read(block / teamSize, RowTiles), index = tile % rowTiles;
  return {loadInt(b, rows, {index, index.like(0)}),
          tile / rowTiles * teamSize + block % teamSize,
          loadInt(b, rows, {index, index.like(1)})};
}

Int BalancedGrid::hasWork(const Asker &asker) const {
  Int team = asker.cluster / teamSize;
  return asker.iteration < read(team, Dealt) + read(team + 1, StartTile) -
                               read(team, StartTile) +
                               (read(team + 1, StartKTile) != 0).cast(32);
}

RowGrid::Assignment BalancedGrid::assign(const Asker &asker,
                                         CountKTiles count) const {
  auto [block, blocks, iteration] = asker;
  Int team = block / teamSize, dealt = read(team, Dealt), zero(b, 0);
  Int tile = (iteration < dealt)
                 .select(deal({team, zero.like(teams), iteration}),
                         read(team, StartTile) + iteration - dealt);
  RowTile at = locate(block, tile);
  if (slots.getConstant() == 0)
    return {at, zero, count(at), zero.cast(1), zero};
  Int begin = (iteration == dealt).select(read(team, StartKTile), zero);
  Int isCut = tile == read(team + 1, StartTile);
  return {at, begin, isCut.select(read(team + 1, StartKTile), count(at)),
          isCut | (begin != 0), block * 2 + (begin == 0).cast(32)};
}

RowGrid::Reduction BalancedGrid::getReduction(Int index) const {
  Int team = index / teamSize, parts = read(team, Parts);
  return {locate(index, read(team + 1, StartTile)), parts, index * 2 + 1,
          index * 2, index.like(2 * teamSize)};
}

// A reduction has the number of the block that starts its tile.
Int BalancedGrid::findReduction(Int slot) const {
  Int block = slot / 2, team = block / teamSize, tile = read(team, StartTile);
  Int starter = findLast(b, Int(b, 0), team, [&](Int other) {
    Int start = read(other, StartTile);
    return (start < tile) | ((start == tile) & (read(other, StartKTile) == 0));
  });
  return (slot % 2 == 1).select(block, starter * teamSize + block % teamSize);
}
