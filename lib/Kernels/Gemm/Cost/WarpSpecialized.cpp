//===- WarpSpecialized.cpp - The time of a block with a producer ----------===//

#include "Kernels/Gemm/Cost/Call.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

static double countLines(const SharedTile &tile) {
  return double(tile.getBytes()) / double(tile.swizzle);
}

/// The time that TMA takes to load one k-tile.
static double predictCopy(const Call &call, double linesOutside) {
  const Constants &c = call.c;
  double cycles = linesOutside * c.lineOutside;
  for (Operand operand : kInputs) {
    SharedTile tile = call.s.getFilledTile(operand);
    cycles +=
        countLines(tile) *
        double(call.problem.arithmetic.terms * call.problem[operand].count) *
        (tile.swizzle < kSwizzles[0] ? c.narrowLine : c.line);
  }
  return cycles;
}

/// The time of one k-tile, in which `linesOutside` lines are out of bounds.
static Limit predictKTile(const Call &call, double linesOutside) {
  const Config &s = call.s;
  const Constants &c = call.c;
  const Mma &mma = *s.mma;

  double multiply =
      call.countFlops() / double(mma.getFlopsPerCycle(call.problem.target));
  // Each instruction reads its own A and B.
  const Arithmetic &arithmetic = call.problem.arithmetic;
  int64_t instructions =
      s.tile.row / mma.m * s.warps.column * arithmetic.countMmas();
  int64_t perInstruction =
      s.getKTileBytes({mma.m, s.getWarpTile().column}) / arithmetic.terms;
  auto read = double(instructions * perInstruction);
  auto filled = double(s.getKTileBytes(s.getLoadedTile()));
  // Only the other warpgroups multiply while one drains its k-tile and promotes
  // it.
  double serial = 2 * call.countPrologue();
  if (s.getRegisterKBlocks())
    serial +=
        double(s.tileK) / double(mma.k * s.getRegisterKBlocks()) * c.stepDrain;
  if (s.getLoadedTile().row < s.tile.row)
    serial += double(s.tileK) / double(mma.k) * c.shortestKBlock;
  if (s.drainsKTiles())
    serial = multiply * kWarpsPerWarpgroup / double(s.getTileWarps()) +
             double(arithmetic.getRounds().size()) *
                 (c.stepDrain +
                  (s.promotes() ? double(s.getAccumulators()) * c.fold : 0));
  // A stage is full when its slowest line is, so few misses delay it.
  double misses = call.bytesRead / (call.tiles * call.kTiles * filled);
  double refill = c.refill + (s.getClusterSize() > 1 ? c.clusterRefill : 0) +
                  c.missRefill * std::sqrt(std::min(1.0, misses));

  auto ahead = double(s.stages - 1);
  Limit kTile = combineLimits(
      {{multiply, "tensor cores"},
       {call.countPrologue() * double(s.getTileWarps()) / kWarpsPerWarpgroup,
        "prologue"},
       {read / c.sharedReadRate + filled / c.sharedFillRate, "shared memory"},
       {predictCopy(call, linesOutside), "TMA"},
       {call.predictFetches(), "L2"},
       {refill / ahead, "latency"},
       {std::max(serial, c.shortestStep), "latency"}},
      c.stepOrder);
  kTile.cycles *= 1 + c.shallowRingLoss / (ahead * ahead);
  // Two stages are being multiplied, so a third has one k-tile for its misses.
  if (s.stages < 4 && !s.drainsKTiles())
    kTile.cycles *= 1 + c.exposedMiss * std::sqrt(std::min(1.0, misses));
  if (s.getTileWarps() > kWarpsPerWarpgroup)
    kTile.cycles += s.getConsumers() > 1 ? c.teamInterleaving : c.interleaving;
  return kTile;
}

/// The time that tiles past the end of M or N add to the busiest block's
/// average k-tile.
static double predictEdges(const Call &call, double inside) {
  const Config &s = call.s;
  Coord grid = s.getClusterGrid(call.sizes);
  auto predictEdge = [&](Operand operand, int64_t size, int64_t Coord::*axis) {
    int64_t side = s.tile.*axis;
    int64_t outside =
        std::min(side, grid.*axis * s.getClusterTile().*axis - size);
    if (operand == Operand::A)
      outside -= s.getLoadedTile().row - s.getFilledRows();
    if (outside == 0)
      return 0.0;
    // Blocks that share a tile also share the lines that it lacks.
    double lines = countLines(s.getSharedTile(operand)) * double(outside) /
                   double(side * s.getMulticast(operand));
    double iterations = call.wholeTiles + call.partialTiles;
    return std::ceil(iterations / double(grid.*axis)) / std::ceil(iterations) *
           (predictKTile(call, lines).cycles - inside);
  };
  return std::max(predictEdge(Operand::A, call.sizes.m, &Coord::row),
                  predictEdge(Operand::B, call.sizes.n, &Coord::column));
}

BlockTime gemm::predictWarpSpecialized(const Call &call) {
  const Config &s = call.s;
  const Constants &c = call.c;
  Limit kTile = predictKTile(call, 0);
  kTile.cycles += predictEdges(call, kTile.cycles);
  double partials = call.predictPartialStore();
  double cycles = call.partialKTiles * kTile.cycles +
                  std::max(0.0, call.partialTiles - 1) * partials;
  if (call.wholeTiles == 0)
    return {{cycles, kTile.name}, partials};

  SharedTile subtile = s.getSharedTile(Operand::C);
  auto bytes = double(s.tile.row * s.tile.column * subtile.getElementBytes());
  double subtiles = bytes / double(subtile.getBytes() * s.getTileWarps());
  double staging = c.drain + (s.planSegments() ? 0 : subtiles * c.piece) +
                   bytes / c.storeRate + call.predictMisalignedStore() +
                   call.predictEpilogue();
  // A consumer waits for the writes of what its buffers cannot hold.
  double writes = call.predictWrites();
  double buffered = s.store == CopyKind::TMA ? double(s.getStagingDepth()) : 0;
  double store =
      std::max(staging, writes * c.stalledShare * (1 - buffered / subtiles));
  double loop = call.kTiles * kTile.cycles;
  double engaged =
      s.store == CopyKind::TMA ? bytes / subtile.swizzle * c.storeLine : 0;
  // One consumer's store hides behind the other's loop.
  Limit interval = combineLimits(
      {{std::max(loop, (loop + store) / double(s.getConsumers())), kTile.name},
       {writes, "L2"},
       {call.kTiles * predictCopy(call, 0) + engaged, "TMA"}},
      c.stepOrder);
  cycles += loop + (call.wholeTiles - 1) * interval.cycles;
  if (call.partialTiles > 0)
    return {{cycles + interval.cycles - loop, interval.name}, partials};
  return {{cycles, interval.name},
          std::max({staging, engaged, writes * c.lastShare})};
}
