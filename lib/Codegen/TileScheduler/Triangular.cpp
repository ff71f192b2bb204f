//===- Triangular.cpp - Rows of tiles in a fixed order --------------------===//

#include "Codegen/TileScheduler/Triangular.h"

using namespace mlir;
using namespace mlir::tensorcore;

TriangularGrid::TriangularGrid(const Schedule &schedule, const Shape &shape)
    : RowGrid(shape.rows.like(0)), shape(shape),
      rowTiles(shape.rows.divideCeil(shape.tileRows)),
      parts(shape.batch * shape.heads * shape.splits),
      lastSection((parts - 1) / shape.section) {
  clusters = rowTiles * parts;
  iterates = isElastic = schedule.isWarpSpecialized();
  slots = (shape.splits == 1).select(slots, clusters);
  reductions = slots / shape.splits;
}

RowGrid::Assignment TriangularGrid::assign(const Asker &asker,
                                           CountKTiles count) const {
  Int number = deal(asker), perSection = rowTiles * shape.section;
  Int section = number / perSection, place = number % perSection;
  Int first = section * shape.section, width = shape.section;
  if (width.getConstant() != 1)
    width = width.min(parts - first);
  Int part = first + place % width, step = place / width;
  Int rowTile =
      (((lastSection ^ section) & 1) == 0).select(rowTiles - 1 - step, step);

  Int split = part % shape.splits, matrix = part / shape.splits;
  RowTile at = locate(matrix, rowTile);
  Int kTiles = count(at), each = kTiles.divideCeil(shape.splits);
  Int begin = (split * each).min(kTiles);
  return {at, begin, (begin + each).min(kTiles), shape.splits != 1,
          (matrix * rowTiles + rowTile) * shape.splits + split};
}

RowGrid::Reduction TriangularGrid::getReduction(Int index) const {
  Int first = index * shape.splits;
  return {locate(index / rowTiles, index % rowTiles), shape.splits, first,
          first, index.like(1)};
}
