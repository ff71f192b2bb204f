//===- CostModel.cpp - Predicting a kernel's time -------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/CostModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

static int64_t getResidentClusters(const Problem &problem, const Schedule &s) {
  return std::max<int64_t>(1, problem.target.smCount / s.getClusterSize());
}

int64_t tensorcore::chooseRaster(const Problem &problem, const Schedule &s) {
  // A wave that is square in elements reads the fewest of them.
  double aspect = double(s.tile.column * s.cluster.column) /
                  double(s.tile.row * s.cluster.row);
  double ideal = std::sqrt(double(getResidentClusters(problem, s)) * aspect);
  int64_t rows = getClusterGrid(problem, s).row;
  int64_t bands = std::max<int64_t>(1, std::lround(double(rows) / ideal));
  return llvm::divideCeilSigned(rows, bands);
}

Prediction tensorcore::predict(const Problem &problem, const Schedule &s) {
  const Chip &chip = *problem.target.chip;
  Coord grid = getClusterGrid(problem, s);
  int64_t waves = llvm::divideCeilSigned(grid.row * grid.column,
                                         getResidentClusters(problem, s));
  double steps = llvm::divideCeilSigned(problem.k, s.tileK);
  double mma = 2.0 * s.tile.row * s.tile.column * s.tileK / chip.flopsPerCycle;
  double bytes = 2.0 * s.tileK *
                 (double(s.tile.row) / s.cluster.column +
                  double(s.tile.column) / s.cluster.row);
  double step = std::max(mma, bytes / 40) + bytes / 400 + 200.0 / s.stages;
  return {(waves * (steps * step + 1000) + 3000) / chip.card.gigahertz * 1e-9,
          "tensor cores", waves};
}
