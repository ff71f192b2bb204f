//===- WarpSpecializedModel.cpp - The time of a block with a producer -----===//

#include "Kernels/Gemm/BlockModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

static double countLines(const SharedTile &tile) {
  return double(tile.getBytes()) / double(tile.swizzle);
}

/// TMA's part in a step.
static double predictCopy(const Assignment &call, double linesOutside) {
  const Calibration &c = call.constants;
  double cycles = linesOutside * c.lineOutside;
  for (Operand operand : {Operand::A, Operand::B}) {
    SharedTile tile = getSharedTile(call.problem, call.schedule, operand);
    cycles +=
        countLines(tile) *
        double(call.problem.arithmetic.pieces * call.problem[operand].halves) *
        (tile.swizzle < kSwizzles[0] ? c.narrowLine : c.line);
  }
  return cycles;
}

/// One step along K, in which `linesOutside` lines are out of bounds.
static Limit predictStep(const Assignment &call, double linesOutside) {
  const Schedule &s = call.schedule;
  const Calibration &c = call.constants;
  const Mma &mma = *s.instruction;

  double multiply =
      countFlops(call) / double(mma.getFlopsPerCycle(call.problem.target));
  // Each instruction reads its own A and B.
  const Arithmetic &arithmetic = call.problem.arithmetic;
  int64_t instructions =
      s.tile.row / mma.m * s.warps.column * arithmetic.countProducts();
  int64_t perInstruction =
      s.getStepBytes({mma.m, s.getWarpTile().column}) / arithmetic.pieces;
  auto read = double(instructions * perInstruction);
  auto filled = double(s.getStepBytes(s.tile));
  // Only the other warpgroups multiply while one drains its step and folds it.
  double turn = 2 * countWidening(call);
  if (s.heldSlices)
    turn += double(s.tileK) / double(mma.k * s.heldSlices) * c.stepDrain;
  if (s.drainsSteps())
    turn = multiply * kWarpsPerWarpgroup / double(s.getTeamWarps()) +
           double(arithmetic.getRounds().size()) *
               (c.stepDrain +
                (s.folds ? double(s.getAccumulators()) * c.fold : 0));
  // A slot is full when its slowest line is, so few misses delay it.
  double misses = call.bytesRead / (call.tiles * call.steps * filled);
  double refill = c.refill + (s.getClusterSize() > 1 ? c.clusterRefill : 0) +
                  c.missRefill * std::sqrt(std::min(1.0, misses));

  auto ahead = double(s.stages - 1);
  Limit step = combineLimits(
      {{multiply, "tensor cores"},
       {countWidening(call) * double(s.getTeamWarps()) / kWarpsPerWarpgroup,
        "prologue"},
       {read / c.sharedReadRate + filled / c.sharedFillRate, "shared memory"},
       {predictCopy(call, linesOutside), "TMA"},
       {predictFetches(call), "L2"},
       {refill / ahead, "latency"},
       {std::max(turn, c.shortestStep), "latency"}},
      c.stepOrder);
  step.cycles *= 1 + c.shallowRingLoss / (ahead * ahead);
  // Two slots are being multiplied, so a third has one step for its misses.
  if (s.stages < 4 && !s.drainsSteps())
    step.cycles *= 1 + c.exposedMiss * std::sqrt(std::min(1.0, misses));
  if (s.getTeamWarps() > kWarpsPerWarpgroup)
    step.cycles += s.getTeams() > 1 ? c.teamInterleaving : c.interleaving;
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
    // Blocks that share a tile also share the lines that it lacks.
    double lines = countLines(getSharedTile(call.problem, s, operand)) *
                   double(outside) / double(side * s.getSharers(operand));
    double turns = call.wholeTiles + call.parts;
    return std::ceil(turns / double(grid.*axis)) / std::ceil(turns) *
           (predictStep(call, lines).cycles - inside);
  };
  return std::max(predictEdge(Operand::A, call.sizes.m, &Coord::row),
                  predictEdge(Operand::B, call.sizes.n, &Coord::column));
}

BlockTime tensorcore::predictWarpRoles(const Assignment &call) {
  const Schedule &s = call.schedule;
  const Calibration &c = call.constants;
  Limit step = predictStep(call, 0);
  step.cycles += predictEdges(call, step.cycles);
  double spill = predictSpill(call);
  double cycles =
      call.partSteps * step.cycles + std::max(0.0, call.parts - 1) * spill;
  if (call.wholeTiles == 0)
    return {{cycles, step.name}, spill};

  SharedTile piece = getSharedTile(call.problem, s, Operand::C);
  auto bytes = double(s.tile.row * s.tile.column * piece.getElementBytes());
  double pieces = bytes / double(piece.getBytes() * s.getTeamWarps());
  double staging =
      c.drain + (planSegments(call.problem, s) ? 0 : pieces * c.piece) +
      bytes / c.storeRate + predictMisalignedStore(call) + predictFinish(call);
  // A team waits for the writes of what its buffers cannot hold.
  double writes = predictWrites(call);
  double held =
      s.store == CopyKind::TMA ? double(getStagingDepth(call.problem, s)) : 0;
  double store =
      std::max(staging, writes * c.stalledShare * (1 - held / pieces));
  double loop = call.steps * step.cycles;
  double engaged =
      s.store == CopyKind::TMA ? bytes / piece.swizzle * c.storeLine : 0;
  // One team's store hides behind the other's loop.
  Limit interval = combineLimits(
      {{std::max(loop, (loop + store) / double(s.getTeams())), step.name},
       {writes, "L2"},
       {call.steps * predictCopy(call, 0) + engaged, "TMA"}},
      c.stepOrder);
  cycles += loop + (call.wholeTiles - 1) * interval.cycles;
  if (call.parts > 0)
    return {{cycles + interval.cycles - loop, interval.name}, spill};
  return {{cycles, interval.name},
          std::max({staging, engaged, writes * c.lastShare})};
}
