//===- CostModel.cpp - Predicted times of schedules -----------------------===//
//
// A kernel takes as long as the slowest of three things: its busiest block, its
// traffic to memory, and the energy that it draws at the card's power limit.
// The last is why a large tile beats a small one that fills the waves better.
// Kernels that repack operands or add parts come on top. Times are in cycles.
//
//===----------------------------------------------------------------------===//

#include "BlockModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

Limit tensorcore::combineLimits(ArrayRef<Limit> limits, int squarings) {
  double sum = 0;
  Limit largest = limits.front();
  for (Limit limit : limits) {
    largest = limit.cycles > largest.cycles ? limit : largest;
    for (int i = 0; i < squarings; ++i)
      limit.cycles *= limit.cycles;
    sum += limit.cycles;
  }
  for (int i = 0; i < squarings; ++i)
    sum = std::sqrt(sum);
  return {sum, largest.name};
}

int64_t tensorcore::chooseRaster(const Problem &problem, const Schedule &s) {
  // A wave that is square in elements reads the fewest of them.
  Coord tile = s.getClusterTile();
  double ideal = std::sqrt(double(getResidentClusters(problem, s)) *
                           double(tile.column) / double(tile.row));
  if (!problem.isStatic(&Sizes::m) || problem.groups)
    return std::lround(std::max(1.0, ideal));
  int64_t rows = getClusterGrid(problem.most, s).row;
  int64_t bands = std::max<int64_t>(1, std::lround(double(rows) / ideal));
  return llvm::divideCeilSigned(rows, bands);
}

double tensorcore::countFetchedLines(const Assignment &call) {
  double lines = 0;
  for (Operand operand : {Operand::A, Operand::B}) {
    SharedTile tile = getSharedTile(call.problem, call.schedule, operand);
    lines += double(tile.getBytes()) /
             double(tile.swizzle * call.schedule.getSharers(operand));
  }
  return lines;
}

double tensorcore::predictElementStores(const Assignment &call) {
  const Schedule &s = call.schedule;
  if (call.problem[Operand::C].aligned)
    return 0;
  Coord piece = getSharedTile(call.problem, s, Operand::C).shape;
  auto run = double(std::min(kWarpSize, s.swap ? piece.row : piece.column));
  return double(s.tile.row * s.tile.column) *
         (call.constants.elementAccess / kWarpSize +
          call.constants.elementRun / run);
}

static double getPartBytes(const Schedule &s) {
  return double(s.tile.row * s.tile.column *
                getByteWidth(s.instruction->accumulate));
}

double tensorcore::predictSpill(const Assignment &call) {
  return call.constants.drain +
         getPartBytes(call.schedule) / call.constants.spillRate;
}

/// The groups that have rows, if rows fall on them at random.
static double countBusyGroups(const Assignment &call) {
  auto rows = double(call.schedule.swap ? call.sizes.n : call.sizes.m);
  auto groups = double(call.problem.groups);
  return std::max(1.0, groups * -std::expm1(-rows / groups));
}

/// In clusters' worth of tiles.
static double countTiles(const Assignment &call) {
  const Schedule &s = call.schedule;
  Coord grid = getClusterGrid(call.sizes, s);
  if (!call.problem.groups)
    return double(call.sizes.batch) * double(grid.row) * double(grid.column);
  // Each group ends, on average, in the middle of a tile.
  double full = s.swap
                    ? double(call.sizes.n) / double(s.getClusterTile().column)
                    : double(call.sizes.m) / double(s.getClusterTile().row);
  double groups = countBusyGroups(call);
  return std::max(groups, full + groups / 2) *
         double(s.swap ? grid.row : grid.column);
}

static double getOperandBytes(const Assignment &call, Operand operand) {
  const Matrix &matrix = call.problem[operand];
  double count = matrix.shared         ? 1
                 : call.problem.groups ? countBusyGroups(call)
                                       : double(call.sizes.batch);
  return count * double(operand == Operand::A ? call.sizes.m : call.sizes.n) *
         double(call.sizes.k * getByteWidth(matrix.type));
}

/// Operands that fit in half of L2, which keeps two copies, are read once.
/// Otherwise every wave reads its own rows and columns.
static double predictBytesRead(const Assignment &call) {
  const Schedule &s = call.schedule;
  auto m = double(call.sizes.m), n = double(call.sizes.n);
  auto lineBytes = double(call.sizes.k * getByteWidth(s.instruction->multiply));
  double once =
      getOperandBytes(call, Operand::A) + getOperandBytes(call, Operand::B);
  if (2 * (m + n) * lineBytes < 1024 * double(call.problem.target.card.l2KiB))
    return once;
  Coord grid = getClusterGrid(call.sizes, s), tile = s.getClusterTile();
  auto wave = double(getResidentClusters(call.problem, s));
  auto rows = double(std::min(s.raster, grid.row));
  double columns = std::clamp(wave / rows, 1.0, double(grid.column));
  rows = std::max(rows, wave / columns);
  double perWave = std::min(m, rows * double(tile.row)) +
                   std::min(n, columns * double(tile.column));
  return std::max(once, perWave * lineBytes * countTiles(call) / wave);
}

/// Deals the work to blocks as `TileOrder` does, and returns the time of the
/// kernel that adds the parts.
static double assign(Assignment &call) {
  const Schedule &s = call.schedule;
  auto clusters =
      double(s.streamK ? s.streamK : getResidentClusters(call.problem, s));
  auto size = double(s.getClusterSize());
  double tiles = countTiles(call);
  call.tiles = tiles * size;
  call.steps = double(llvm::divideCeilSigned(call.sizes.k, s.tileK));
  call.blocks = std::min(tiles, clusters) * size;
  call.bytesRead = predictBytesRead(call);
  // Where the groups end, and so how full the last wave is, is not known.
  call.wholeTiles = call.problem.groups && tiles > clusters
                        ? tiles / clusters + 0.5
                        : std::ceil(tiles / clusters);

  double cut = s.streamK ? std::fmod(tiles, clusters) : tiles;
  if (!s.splitsK() || cut == 0)
    return 0;
  double runs =
      s.streamK
          ? std::min(clusters, cut * std::max(1.0, std::floor(call.steps /
                                                              kMinStreamSteps)))
          : cut * std::min(double(s.splitK), call.steps);
  double rounds = std::ceil(runs / clusters);
  bool straddles = std::fmod(runs, cut) != 0;
  call.blocks = std::min(clusters, tiles - cut + runs) * size;
  call.wholeTiles = (tiles - cut) / clusters;
  call.parts = straddles ? 2 : rounds;
  call.partSteps = rounds * std::ceil(cut * call.steps / runs);

  const Calibration &c = call.constants;
  double parts = runs + (straddles ? cut : 0);
  return c.reduceLaunch + parts / cut * c.reducePart +
         (parts + cut) * size * getPartBytes(s) / c.reduceRate /
             double(call.problem.target.card.smCount);
}

static double predictLaunch(const Assignment &call) {
  const Calibration &c = call.constants;
  const Chip &chip = *call.problem.target.chip;
  bool leavesRoom =
      2 * call.blocks <= double(call.problem.target.card.smCount) ||
      getSharedBytes(call.problem, call.schedule) <= getSharedBudget(chip, 2);
  return c.launch + (call.schedule.getClusterSize() > 1 ? c.clusterLaunch : 0) -
         (leavesRoom && chip.has(Feature::DependentLaunch)
              ? std::min(c.earlyStart, c.launch)
              : 0);
}

Prediction tensorcore::predict(const Problem &own, Sizes sizes,
                               const Schedule &s, const Calibration &c) {
  Problem problem = own.orient(s.swap);
  if (s.swap)
    std::swap(sizes.m, sizes.n);
  Assignment call{problem, sizes, s, c};
  double others = assign(call);

  const Card &card = problem.target.card;
  double hertz = double(card.clockMHz) * 1e6 * c.clockShare;
  double memoryRate = double(card.memoryGBps) * 1e9 * c.memoryShare / hertz;
  for (Operand operand : {Operand::A, Operand::B})
    if (!problem[operand].aligned && s.load != CopyKind::Gather)
      others += c.repackLaunch +
                2 * getOperandBytes(call, operand) / memoryRate / c.repackShare;

  double results = double(sizes.batch) * double(sizes.m) * double(sizes.n);
  double bytes =
      call.bytesRead + results * double(getByteWidth(problem[Operand::C].type));
  // Multiplying the zeros past the edges costs next to nothing.
  double energy =
      2 * results * double(sizes.k) /
          double(problem.target.chip->flopsPerCycle) * c.multiplyEnergy +
      call.tiles * call.steps * countFetchedLines(call) * c.lineEnergy;
  Limit total =
      combineLimits({s.roles == Roles::Unified ? predictUnifiedWarps(call)
                                               : predictWarpRoles(call),
                     {bytes / memoryRate, "memory"},
                     {energy / double(card.smCount), "power"}},
                    /*squarings=*/2);
  return {(total.cycles + predictLaunch(call) + others) / hertz, total.name,
          std::lround(call.wholeTiles + call.parts)};
}
