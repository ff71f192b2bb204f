//===- TileOrder.cpp - Which tiles a block computes -----------------------===//

#include "TileOrder.h"

#include "tensorcore/Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::tensorcore;

TileOrder::TileOrder(ImplicitLocOpBuilder &b, const Problem &problem,
                     const Schedule &schedule)
    : TileOrder(b, problem, schedule, tile::BlockIdOp::create(b).getResults()) {
}

TileOrder::TileOrder(ImplicitLocOpBuilder &b, const Problem &problem,
                     const Schedule &schedule, ValueRange idAndCount)
    : schedule(schedule), grid(getClusterGrid(problem, schedule)),
      rank(Int(b, idAndCount[0]) % schedule.getClusterSize()),
      cluster(Int(b, idAndCount[0]) / schedule.getClusterSize()),
      clusters(Int(b, idAndCount[1]) / schedule.getClusterSize()) {}

Int TileOrder::getCount() const {
  return (clusters - cluster + (grid.row * grid.column - 1)) / clusters;
}

BasicCoord<Int> TileOrder::locate(Int turn) const {
  int64_t raster = std::min(schedule.raster, grid.row);
  Int number = cluster + turn * clusters;
  Int band = number / (raster * grid.column);
  Int inBand = number % (raster * grid.column);

  Int row = inBand % raster, column = inBand / raster;
  if (int64_t rest = grid.row % raster) {
    Int isLast = band == grid.row / raster;
    row = isLast.select(inBand % rest, row);
    column = isLast.select(inBand / rest, column);
  }
  // Odd bands run backwards, from the columns that are still in L2.
  if (raster < grid.row)
    column =
        (band % 2 == 0).select(column, column.like(grid.column - 1) - column);
  row = band * raster + row;

  Coord size = schedule.cluster;
  return {(row * size.row + rank % size.row) * schedule.tile.row,
          (column * size.column + rank / size.row) * schedule.tile.column};
}
