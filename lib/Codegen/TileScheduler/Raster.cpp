//===- Raster.cpp - Persistent schedulers for GEMM-shaped work ------------===//

#include "Codegen/TileScheduler/Raster.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;

TileScheduler::TileScheduler(ImplicitLocOpBuilder &b, const Schedule &schedule)
    : b(b), schedule(schedule), rank(b, 0), cluster(rank), clusters(rank) {
  auto block = tile::BlockIdOp::create(b);
  rank = Int(b, block.getId()) % schedule.getClusterSize();
  cluster = Int(b, block.getId()) / schedule.getClusterSize();
  clusters = Int(b, block.getCount()) / schedule.getClusterSize();
}

FailureOr<TileGrid> TileGrid::plan(ImplicitLocOpBuilder &b, const Schedule &s,
                                   const GemmShape &shape,
                                   PartialTile partial) {
  Coord tile = s.getClusterTile();
  BasicCoord<Int> matrixTiles{shape.size.row.divideCeil(tile.row),
                              shape.size.column.divideCeil(tile.column)};
  TileGrid grid{b, s, shape, matrixTiles, shape.k, shape.k, shape.k};
  auto [rows, columns] = grid.groupsFirst(matrixTiles);
  rows = rows.cast(64);
  // Each group can add a row of tiles that is not full.
  if (shape.groupSizes)
    rows = (rows + shape.groups.cast(64))
               .min(grid.groupsFirst(shape.size).row.cast(64));

  constexpr int64_t kMaxKTiles = int64_t(1) << 30;
  grid.blocks = (rows * columns.cast(64)).min(kMaxKTiles);
  for (Int size : shape.batch)
    grid.blocks = (grid.blocks * size.cast(64)).min(kMaxKTiles);
  grid.kTiles = shape.k.divideCeil(s.tileK);
  if (failed(emitRequire(
          b,
          grid.blocks * grid.kTiles.cast(64) * s.getClusterSize() < kMaxKTiles,
          "the GEMM takes 2^30 k-tiles or more")))
    return failure();

  grid.tiles = grid.blocks.cast(32);
  if (s.splitsK()) {
    SplitK &split = grid.split.emplace(b, s, grid.tiles, grid.kTiles, partial);
    grid.blocks = (split.wholeTiles == 0)
                      .select(split.runs, split.runs.like(s.streamK))
                      .cast(64);
  }
  grid.blocks = grid.blocks * s.getClusterSize();
  return grid;
}

BasicCoord<Int> TileGrid::rasterize(Int number, Int rank,
                                    BasicCoord<Int> extent) const {
  const Schedule &s = schedule;
  Int raster = extent.row.min(s.raster);
  Int band = number / (raster * extent.column);
  Int inBand = number % (raster * extent.column);
  Int height = (extent.row % raster).getConstant() == 0
                   ? raster
                   : (extent.row - band * raster).min(raster).max(1);
  Int row = band * raster + inBand % height, column = inBand / height;
  // Odd bands run backward, from the columns that are still in L2.
  if ((raster < extent.row).getConstant() != 0)
    column = (band % 2 == 0).select(column, extent.column - 1 - column);
  return {(row * s.cluster.row + rank % s.cluster.row) * s.tile.row,
          (column * s.cluster.column + rank / s.cluster.row) * s.tile.column};
}

TileCoord TileGrid::locate(Int number, Int rank) const {
  if (shape.batch.empty())
    return {{}, rasterize(number, rank, matrixTiles), shape.size};
  Int matrix = number / (matrixTiles.row * matrixTiles.column);
  SmallVector<Int> batch = shape.batch;
  for (Int &index : llvm::reverse(llvm::drop_begin(batch))) {
    Int size = index;
    index = matrix % size;
    matrix = matrix / size;
  }
  batch[0] = matrix;
  return {batch,
          rasterize(number % (matrixTiles.row * matrixTiles.column), rank,
                    matrixTiles),
          shape.size};
}

std::unique_ptr<RasterScheduler> RasterScheduler::create(const TileGrid &grid) {
  if (grid.shape.groupSizes)
    return createGroupedScheduler(grid);
  if (grid.split)
    return createSplitKScheduler(grid);
  std::unique_ptr<RasterScheduler> scheduler(new RasterScheduler(grid));
  scheduler->wholeTiles = scheduler->getShare(grid.tiles);
  return scheduler;
}

WorkTile RasterScheduler::getWork(Int iteration, State &) const {
  return {grid.locate(cluster + iteration * clusters, rank), Int(b, 0),
          grid.kTiles, iteration * grid.kTiles};
}

RasterScheduler::Progress RasterScheduler::getProgress(Int iteration) const {
  Int number = cluster + iteration * clusters;
  Int inTail = wholeTiles.getConstant() == 0 ? Int(b, 1, /*bits=*/1)
                                             : wholeTiles <= iteration;
  Int tailIteration = iteration - iteration.min(wholeTiles);
  return {number, inTail, tailIteration,
          iteration.min(wholeTiles) * grid.kTiles + tailIteration * tailStride};
}

void RasterScheduler::forEach(Int first, int64_t stride, Body body) const {
  emitLoop(b, first, wholeTiles + tailTiles, stride, getInitialState(),
           [&](Int iteration, ValueRange carried) {
             State state(carried);
             WorkTile work = getWork(iteration, state);
             body(iteration, work, state);
             return state;
           });
}
