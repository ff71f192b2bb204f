//===- WarpRolesModel.cpp - The time of a block with a producer -----------===//

#include "BlockModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

static double countLines(const SharedTile &tile) {
  return double(tile.getBytes()) / double(tile.swizzle);
}

/// One step along K, in which `linesOutside` lines are out of bounds.
static Limit predictStep(const Assignment &call, double linesOutside) {
  const Schedule &s = call.schedule;
  const Calibration &c = call.constants;
  const Instruction &mma = *s.instruction;

  double multiply = double(2 * s.tile.row * s.tile.column * s.tileK) /
                    double(call.problem.target.chip->flopsPerCycle);
  // Each instruction reads its own A and B.
  int64_t instructions = s.tile.row / mma.m * s.warps.column;
  auto read = double(instructions * (mma.m + s.getWarpTile().column) * s.tileK *
                     getByteWidth(mma.multiply));
  double filled = 0, copy = linesOutside * c.lineOutside;
  for (Operand operand : {Operand::A, Operand::B}) {
    SharedTile tile = getSharedTile(call.problem, s, operand);
    filled += double(tile.getBytes());
    copy += countLines(tile) *
            (tile.swizzle < kSwizzles[0] ? c.narrowLine : c.line);
  }
  // A slot is full when its slowest line is, so few misses delay it.
  double misses = call.bytesRead / (call.tiles * call.steps * filled);
  double refill = c.refill + (s.getClusterSize() > 1 ? c.clusterRefill : 0) +
                  c.missRefill * std::sqrt(std::min(1.0, misses));

  auto ahead = double(s.stages - 1);
  Limit step = combineLimits(
      {{multiply, "tensor cores"},
       {read / c.sharedReadRate + filled / c.sharedFillRate, "shared memory"},
       {copy, "TMA"},
       {countFetchedLines(call) * call.blocks / c.l2LinesPerCycle, "L2"},
       {refill / ahead, "latency"},
       {c.shortestStep, "latency"}},
      /*squarings=*/3);
  step.cycles *= 1 + c.shallowRingLoss / (ahead * ahead);
  if (s.getTeamWarps() > kWarpsPerWarpgroup)
    step.cycles += c.interleaving;
  return step;
}

/// What tiles that hang over the end of M or N add to the busiest block's
/// average step.
static double predictEdges(const Assignment &call, double inside) {
  const Schedule &s = call.schedule;
  Coord grid = getClusterGrid(call.sizes, s);
  auto predictEdge = [&](Operand operand, int64_t size, int64_t Coord::*axis) {
    int64_t side = s.tile.*axis;
    int64_t outside =
        std::min(side, grid.*axis * s.getClusterTile().*axis - size);
    if (outside == 0)
      return 0.0;
    double lines = countLines(getSharedTile(call.problem, s, operand)) *
                   double(outside) / double(side);
    double turns = call.wholeTiles + call.parts;
    return std::ceil(turns / double(grid.*axis)) / std::ceil(turns) *
           (predictStep(call, lines).cycles - inside);
  };
  return std::max(predictEdge(Operand::A, call.sizes.m, &Coord::row),
                  predictEdge(Operand::B, call.sizes.n, &Coord::column));
}

static double predictStore(const Assignment &call) {
  const Schedule &s = call.schedule;
  const Calibration &c = call.constants;
  SharedTile piece = getSharedTile(call.problem, s, Operand::C);
  auto bytes = double(s.tile.row * s.tile.column * piece.elementBytes);
  double pieces = bytes / double(piece.getBytes() * s.getTeamWarps());
  double rate =
      s.getTeamWarps() > kWarpsPerWarpgroup ? c.storeRate : c.loneStoreRate;
  double waits = s.store == CopyKind::TMA
                     ? c.stagingWait / double(getStagingDepth(call.problem, s))
                     : 0;
  return c.drain + pieces * (c.piece + waits) +
         (bytes + predictElementStores(call) * c.storeRate) / rate;
}

Limit tensorcore::predictWarpRoles(const Assignment &call) {
  Limit step = predictStep(call, 0);
  step.cycles += predictEdges(call, step.cycles);
  double cycles =
      call.partSteps * step.cycles + call.parts * predictSpill(call);
  if (call.wholeTiles > 0) {
    double loop = call.steps * step.cycles, tile = loop + predictStore(call);
    // One team's store hides behind the other's loop.
    double interval = std::max(loop, tile / double(call.schedule.getTeams()));
    cycles += tile + (call.wholeTiles - 1) * interval;
  }
  return {cycles, step.name};
}
