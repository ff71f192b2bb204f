//===- CostModel.cpp - Predicting a kernel's time -------------------------===//
//
// A kernel takes as long as the slowest of three things: its busiest block, its
// traffic to memory, and the energy that it draws at the card's power limit.
// The last is why a large tile beats a small one that fills the waves better.
// Times are in cycles. The constants come from sweeps on an H100 and an H200,
// which docs/performance.md describes.
//
//===----------------------------------------------------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/CostModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

// Bytes a cycle that shared memory gives to wgmma, and takes from TMA.
static constexpr double kSharedReadRate = 270;
static constexpr double kSharedFillRate = 106;
// TMA works line by line, a line being one row of a swizzled panel. One that is
// narrow or out of bounds costs extra.
static constexpr double kCyclesPerLine = 1.3;
static constexpr double kCyclesPerNarrowLine = 2.6;
static constexpr double kCyclesPerLineOutside = 2.2;
static constexpr double kL2LinesPerCycle = 110;
// From a slot's release until it is full again, and the share of a step that a
// ring of two loses to the refills that take longer.
static constexpr double kRefillLatency = 1000;
static constexpr double kClusterRefillLatency = 1400;
static constexpr double kShallowRingLoss = 0.25;
// Warpgroups that multiply at the same time get in each other's way.
static constexpr double kInterleavingCycles = 10;
// Storing a tile: the last product's wait, bytes a cycle, and each wait for a
// staging buffer.
static constexpr double kDrainCycles = 50;
static constexpr double kStoreRate = 34;
static constexpr double kLoneWarpgroupStoreRate = 24;
static constexpr double kStagingWait = 170;
static constexpr double kLaunchCycles = 3000;
static constexpr double kClusterLaunchCycles = 3220;
// Energy, as cycles of one SM's share of the power limit: for a cycle of its
// tensor cores, and for a line read from L2.
static constexpr double kMultiplyEnergy = 0.66;
static constexpr double kLineEnergy = 0.13;

namespace {
struct Limit {
  double cycles;
  StringRef name;
};

/// What one step along K asks of one block.
struct StepWork {
  double multiplyCycles = 0, bytesRead = 0, bytesFilled = 0;
  double copyCycles = 0;
  /// The lines that this block fetches itself, and does not get by multicast.
  double linesFetched = 0;
};
} // namespace

/// A maximum in which limits that are close add up a little, as they do in the
/// hardware. The lower `sharpness`, the more.
static Limit combine(ArrayRef<Limit> limits, double sharpness) {
  double sum = 0;
  Limit largest = limits.front();
  for (Limit limit : limits) {
    sum += std::pow(limit.cycles, sharpness);
    largest = limit.cycles > largest.cycles ? limit : largest;
  }
  return {std::pow(sum, 1 / sharpness), largest.name};
}

static int64_t getResidentClusters(const Problem &problem, const Schedule &s) {
  return std::max<int64_t>(1, problem.target.card.smCount / s.getClusterSize());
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

static double countLines(const SharedTile &tile) {
  return double(tile.getBytes()) / double(tile.swizzle);
}

static StepWork getStepWork(const Problem &problem, const Schedule &s) {
  const Instruction &mma = *s.instruction;
  StepWork work;
  work.multiplyCycles = double(2 * s.tile.row * s.tile.column * s.tileK) /
                        double(problem.target.chip->flopsPerCycle);
  // Each instruction reads its own A and B.
  int64_t instructions = s.tile.row / mma.m * s.warps.column;
  work.bytesRead = double(instructions * (mma.m + s.getWarpTile().column) *
                          s.tileK * getByteWidth(mma.multiply));
  for (Operand operand : {Operand::A, Operand::B}) {
    SharedTile tile = getSharedTile(problem, s, operand);
    double lines = countLines(tile);
    work.bytesFilled += double(tile.getBytes());
    work.copyCycles +=
        lines *
        (tile.swizzle < kSwizzles[0] ? kCyclesPerNarrowLine : kCyclesPerLine);
    work.linesFetched += lines / double(s.getSharers(operand));
  }
  return work;
}

static Limit predictStep(const StepWork &work, const Schedule &s,
                         double activeBlocks) {
  double refill =
      s.getClusterSize() > 1 ? kClusterRefillLatency : kRefillLatency;
  Limit step = combine(
      {{work.multiplyCycles, "tensor cores"},
       {work.bytesRead / kSharedReadRate + work.bytesFilled / kSharedFillRate,
        "shared memory"},
       {work.copyCycles, "TMA"},
       {work.linesFetched * activeBlocks / kL2LinesPerCycle, "L2"},
       {refill / double(s.stages - 1), "latency"}},
      /*sharpness=*/8);
  step.cycles *= 1 + kShallowRingLoss / std::pow(s.stages - 1, 2);
  if (s.getTeamWarps() > kWarpsPerWarpgroup)
    step.cycles += kInterleavingCycles;
  return step;
}

/// What tiles that hang over the end of M or N add to each step along K of the
/// busiest block, over all of its waves.
static double predictEdges(const Problem &problem, const Schedule &s,
                           double activeBlocks, int64_t waves) {
  Coord grid = getClusterGrid(problem, s);
  StepWork inside = getStepWork(problem, s);
  auto predictEdge = [&](Operand operand, int64_t size, int64_t Coord::*axis) {
    int64_t side = s.tile.*axis;
    int64_t outside =
        std::min(side, grid.*axis * s.cluster.*axis * side - size);
    StepWork edge = inside;
    edge.copyCycles += countLines(getSharedTile(problem, s, operand)) *
                       double(outside) / double(side) * kCyclesPerLineOutside;
    int64_t turns = llvm::divideCeilSigned(grid.transpose().*axis,
                                           getResidentClusters(problem, s));
    return double(std::min(turns, waves)) *
           (predictStep(edge, s, activeBlocks).cycles -
            predictStep(inside, s, activeBlocks).cycles);
  };
  return std::max(predictEdge(Operand::A, problem.m, &Coord::row),
                  predictEdge(Operand::B, problem.n, &Coord::column));
}

static double predictStore(const Problem &problem, const Schedule &s) {
  SharedTile piece = getSharedTile(problem, s, Operand::C);
  auto bytes = double(s.tile.row * s.tile.column * piece.elementBytes);
  double pieces = bytes / double(piece.getBytes() * s.getTeamWarps());
  double rate = s.getTeamWarps() > kWarpsPerWarpgroup ? kStoreRate
                                                      : kLoneWarpgroupStoreRate;
  return kDrainCycles + bytes / rate +
         kStagingWait * pieces / double(getStagingDepth(problem, s));
}

/// Operands that fit in half of L2, which keeps two copies, are read once.
/// Otherwise every wave reads its own rows and columns.
static double predictMemoryBytes(const Problem &problem, const Schedule &s) {
  auto m = double(problem.m), n = double(problem.n);
  auto lineBytes = double(problem.k * getByteWidth(s.instruction->multiply));
  double read = (m + n) * lineBytes;
  if (2 * read >= double(problem.target.card.l2KiB * 1024)) {
    Coord grid = getClusterGrid(problem, s);
    auto wave = double(getResidentClusters(problem, s));
    auto rows = double(std::min(s.raster, grid.row));
    double columns = std::clamp(wave / rows, 1.0, double(grid.column));
    rows = std::max(rows, wave / columns);
    double perWave =
        std::min(m, rows * double(s.tile.row * s.cluster.row)) +
        std::min(n, columns * double(s.tile.column * s.cluster.column));
    read = std::max(read, perWave * lineBytes * double(grid.row * grid.column) /
                              wave);
  }
  return read + m * n * double(getByteWidth(problem[Operand::C].type));
}

Prediction tensorcore::predict(const Problem &problem, const Schedule &s) {
  if (s.roles == Roles::Unified)
    return predictUnified(problem, s);
  const Chip &chip = *problem.target.chip;
  Coord grid = getClusterGrid(problem, s);
  int64_t waves = llvm::divideCeilSigned(grid.row * grid.column,
                                         getResidentClusters(problem, s));
  auto tiles = double(grid.row * grid.column * s.getClusterSize());
  auto sms = double(problem.target.card.smCount);
  auto steps = double(llvm::divideCeilSigned(problem.k, s.tileK));

  StepWork work = getStepWork(problem, s);
  double active = std::min(tiles, sms);
  Limit step = predictStep(work, s, active);
  double loop = steps * step.cycles, tile = loop + predictStore(problem, s);
  // One team's store hides behind the other's loop.
  double interval = std::max(loop, tile / double(s.getTeams()));
  double busiest = tile + double(waves - 1) * interval +
                   steps * predictEdges(problem, s, active, waves);

  double hertz = 1.755e9;
  double memory = predictMemoryBytes(problem, s) / 3e12 * hertz;
  // Multiplying the zeros past the edges costs next to nothing.
  double multiplyCycles = 2 * double(problem.m) * double(problem.n) *
                          double(problem.k) / double(chip.flopsPerCycle);
  double energy = multiplyCycles * kMultiplyEnergy +
                  tiles * steps * work.linesFetched * kLineEnergy;

  Limit total = combine(
      {{busiest, step.name}, {memory, "memory"}, {energy / sms, "power"}},
      /*sharpness=*/4);
  double launch = s.getClusterSize() > 1 ? kClusterLaunchCycles : kLaunchCycles;
  return {(total.cycles + launch) / hertz, total.name, waves};
}
