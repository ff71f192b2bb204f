//===- Streaming.cpp - The time of a kernel that streams weights ----------===//

#include "Kernels/Gemm/Cost/Call.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// An SM takes in only so much, so few blocks cannot keep the memory busy.
static double predictIntake(const Call &call) {
  const Config &s = call.s;
  const Constants &c = call.c;
  Operand rows = call.problem.getOwn(Operand::A);
  double kTiles = (call.wholeTiles * call.kTiles + call.partialKTiles) *
                  std::ceil(call.blocks / call.sms);
  double cycles = call.bytesRead / (call.tiles * call.kTiles) / c.streamRate;
  cycles += c.streamLatency / double(s.stages - 1);
  if (call.problem.recomputed)
    return kTiles * cycles;
  Coord whole{s.getFilledRows(), s.tile.column}, cluster = s.cluster;
  double inside = std::min(
      1.0, s.swap ? double(call.sizes.n) / double(whole.column * cluster.column)
                  : double(call.sizes.m) / double(whole.row * cluster.row));
  return kTiles * (cycles + countFetchedLines(call, rows) *
                                (inside * c.streamLine +
                                 (1 - inside) * c.streamLineOutside));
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

Limit gemm::combineStreamingLimits(const Call &call, Limit mainloop,
                                   double bytes, double power) {
  const Constants &c = call.c;
  double late = 1 - std::min(1.0, predictEarlyBytes(call) / bytes);
  double multiplied = (call.wholeTiles * call.kTiles + call.partialKTiles) *
                      call.countFlops() /
                      double(call.s.mma->getFlopsPerCycle(call.problem.target));
  mainloop.cycles = std::max(multiplied, mainloop.cycles * c.streamMainloop);
  double memory = bytes / call.getMemoryRate() * c.streamMemory;
  auto rows = double(call.problem.getMaxRows());
  if ((call.s.swap ? call.s.rowBytes.row : call.s.rowBytes.column) <=
      kLineBytes)
    memory *=
        1 + c.streamShortRows * std::max(0.0, 1 - rows / c.streamShortFade);
  double fetched = call.tiles * call.kTiles *
                   (countFetchedLines(call, Operand::A) +
                    countFetchedLines(call, Operand::B));
  Limit loads = combineLimits({{memory, {}},
                               {predictIntake(call), {}},
                               {fetched * c.streamFetch / call.sms, {}}},
                              c.streamOrder);
  return combineLimits({mainloop,
                        {late * loads.cycles, "memory"},
                        {power * c.streamPower, "power"}},
                       c.streamOrder);
}
