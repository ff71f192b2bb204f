//===- Streaming.cpp - The time of a kernel that streams weights ----------===//

#include "Kernels/Gemm/Cost/Call.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// The k-tiles of the busiest block.
static double countOwnKTiles(const Call &call) {
  return call.wholeTiles * call.kTiles + call.partialKTiles;
}

/// An SM takes in only so much, so few blocks cannot keep the memory busy.
static double predictIntake(const Call &call) {
  return call.bytesRead / (call.tiles * call.kTiles) / call.c.streamRate *
         countOwnKTiles(call) * std::ceil(call.blocks / call.sms);
}

/// TMA is slow on rows that are out of bounds, and the block that has the most
/// of them ends last.
static double predictCopies(const Call &call) {
  const Config &s = call.s;
  const Constants &c = call.c;
  const Problem &problem = call.problem;
  double cycles =
      countFetchedLines(call, problem.getOwn(Operand::B)) * c.streamLine;
  if (!problem.recomputed) {
    int64_t own = s.swap ? s.tile.column : s.getFilledRows();
    int64_t outside = s.swap ? own * s.cluster.column - call.sizes.n
                             : own * s.cluster.row - call.sizes.m;
    double share = std::clamp(double(outside) / double(own), 0.0, 1.0);
    cycles += countFetchedLines(call, problem.getOwn(Operand::A)) *
              (c.streamLine + share * c.streamLineOutside);
  }
  return cycles * countOwnKTiles(call);
}

/// The time that L2 takes to serve all blocks. Nearby SMs that ask for the same
/// rows at once get one reply, so a multicast to two blocks saves little. But
/// blocks that nothing ties together drift apart along K.
static double predictServing(const Call &call) {
  const Config &s = call.s;
  const Constants &c = call.c;
  Operand rows = call.problem.getOwn(Operand::A);
  double lines = countFetchedLines(call, rows);
  if (s.getMulticast(rows) == 1 && !s.streamK) {
    double length = countOwnKTiles(call) * double(s.tileK);
    lines *= length / (length + c.streamDrift);
  }
  lines += countFetchedLines(call, call.problem.getOwn(Operand::B));
  return call.tiles * call.kTiles * lines * c.streamFetch / call.sms;
}

/// Memory prefers long runs of each row of the weights, loads from all SMs
/// until the end, and large clusters, whose blocks read in step.
static double predictMemory(const Call &call, double bytes) {
  const Config &s = call.s;
  const Constants &c = call.c;
  auto run = double(s.swap ? s.rowBytes.row : s.rowBytes.column);
  double busy = call.tiles * call.kTiles / countOwnKTiles(call) / call.sms;
  double factor = 1 + c.streamShortRows * std::min(1.0, kLineBytes / run) +
                  c.streamIdle * std::max(0.0, 1 - busy);
  if (s.getClusterSize() > 2)
    factor /= 1 + c.streamInStep * double(call.problem.getMaxRows());
  return bytes / call.getMemoryRate() * c.streamMemory * factor;
}

static double countEarlyStages(const Call &call) {
  return std::min(double(call.s.stages),
                  call.wholeTiles > 0 ? call.kTiles : call.partialKTiles);
}

/// The weights that arrive before the kernel's wait is over. They shorten its
/// time in memory, but its MMAs still have all their work to do.
static double predictEarlyBytes(const Call &call) {
  if (!call.loadsEarly())
    return 0;
  const Config &s = call.s;
  Coord weights = s.swap ? Coord{s.tile.row, 0} : Coord{0, s.tile.column};
  double ofBlock = countEarlyStages(call) * double(s.getKTileBytes(weights));
  // Most blocks start only once one of the link before has left its SM.
  double slots = double(call.card.smCount) * (call.fitsTwice ? 2 : 1);
  double beside = std::clamp(slots - call.blocks, 0.0, call.blocks);
  return call.c.earlyBeside * beside * ofBlock +
         std::min(call.c.earlyShare * (call.blocks - beside) * ofBlock,
                  call.c.chainGap * call.getMemoryRate());
}

double gemm::predictChainedLaunch(const Call &call) {
  return call.c.chainLaunch + call.c.earlyStage * countEarlyStages(call);
}

double gemm::predictStreamingEnds(const Call &call) {
  const Config &s = call.s;
  const Constants &c = call.c;
  // In a chain, the ends of a kernel overlap with its neighbors' loads.
  if (call.loadsEarly())
    return 0;
  double cycles = call.fitsTwice ? 0 : c.streamLateStart;
  if (s.getFilledRows() < s.tile.row)
    cycles += c.streamShortTile;
  // One block stores the tile that several have computed.
  if (s.addsPartials())
    cycles += double(s.tile.row * s.tile.column) * c.streamStore;
  return cycles;
}

Limit gemm::combineStreamingLimits(const Call &call, Limit mainloop,
                                   double bytes, double power) {
  const Constants &c = call.c;
  double late = 1 - std::min(1.0, predictEarlyBytes(call) / bytes);
  double multiplied = countOwnKTiles(call) * call.countFlops() /
                      double(call.s.mma->getFlopsPerCycle(call.problem.target));
  mainloop.cycles = std::max(multiplied, mainloop.cycles * c.streamMainloop);
  // One stage is being multiplied, and for half of the time a second one is.
  double ahead = double(call.s.stages) - 1.5;
  Limit loads =
      combineLimits({{predictMemory(call, bytes), {}},
                     {countOwnKTiles(call) * c.streamLatency / ahead, {}},
                     {predictIntake(call), {}},
                     {predictCopies(call), {}},
                     {predictServing(call), {}}},
                    c.streamOrder);
  return combineLimits({mainloop,
                        {late * loads.cycles, "memory"},
                        {power * c.streamPower, "power"}},
                       c.streamOrder);
}
