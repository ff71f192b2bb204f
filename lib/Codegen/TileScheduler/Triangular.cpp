//===- Triangular.cpp - Rows of tiles with their own ranges of K ----------===//

#include "Codegen/TileScheduler/Triangular.h"

using namespace mlir;
using namespace mlir::tensorcore;

TriangularGrid::TriangularGrid(const Schedule &s, const Card &card, Int batch,
                               int64_t heads, Int rows, Int splits, bool causal)
    : heads(heads), rows(rows), splits(splits),
      rowTiles(rows.divideCeil(s.tile.row)),
      tiles(rowTiles * heads * batch.cast(32) * splits), run(rows.like(1)) {
  // Only persistent blocks take several tiles, and pairs need several waves.
  if (causal && s.isWarpSpecialized())
    run = (tiles < 4 * s.getResidentClusters(card)).select(run, run + 1);
}

WorkTile TriangularScheduler::getWork(Int iteration, State &state) const {
  // Tiles that share columns are neighbors, and the longest come first.
  Int number = getNumber(iteration);
  Int place = number % grid.rowTiles, rest = number / grid.rowTiles;
  Int half = place / grid.run;
  Int row = (place % grid.run == 0).select(grid.rowTiles - 1 - half, half) *
            schedule.tile.row;
  Int split = rest % grid.splits, head = rest / grid.splits % grid.heads,
      batch = rest / grid.splits / grid.heads;

  auto [begin, end] = getColumns(batch, row);
  Int kTiles = (end - begin).maxSigned(0).divideCeil(schedule.tile.column);
  bool isPartial = grid.splits.getConstant() != 1;
  if (isPartial) {
    Int each = kTiles.divideCeil(grid.splits),
        skipped = (split * each).min(kTiles);
    end = end - skipped * schedule.tile.column;
    kTiles = (kTiles - skipped).min(each);
  }
  // Work with no columns takes one k-tile, which the kernel masks.
  Int zero(b, 0), position(b, state[0]);
  TileCoord at{{batch, head}, {row, zero}, {grid.rows, end}};
  return {at, zero, kTiles.max(1), position, {b, isPartial, /*bits=*/1}, split};
}

void TriangularScheduler::forEach(Int first, int64_t stride, Body body) const {
  // A block that is not persistent has one work tile.
  State state = getInitialState();
  if (!schedule.isWarpSpecialized())
    return body(first, getWork(first, state), state);

  emitWhile(
      b, {state[0], first},
      [&](ValueRange now) { return hasWork({b, now[1]}); },
      [&](ValueRange now) -> SmallVector<Value> {
        Int iteration(b, now[1]);
        state = {now[0]};
        WorkTile work = getWork(iteration, state);
        body(iteration, work, state);
        // Two laps later, stages and parities are the same.
        return {(work.position + work.kTiles) % (2 * schedule.stages),
                iteration + stride};
      });
}
