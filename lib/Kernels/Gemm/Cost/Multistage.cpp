//===- Multistage.cpp - The time of a multistage block --------------------===//
//
// The blocks on an SM share its multipliers, its shared memory and its path to
// L2. A k-tile takes as long as the busiest of these, plus the stalls that no
// other warp is there to fill.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Gemm/Cost/Call.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

BlockTime gemm::predictMultistage(const Call &call) {
  const Config &s = call.s;
  const Constants &c = call.c;
  double resident = std::ceil(call.blocks / call.sms);

  // The limits apply to one k-tile of one block. Each quarter of an SM needs a
  // warp to keep it busy, and two for FMAs.
  bool scalar = !s.mma->usesTensorCores();
  auto warps = double(s.getTileWarps());
  double busy = std::min(1.0, resident * warps / (scalar ? 8 : 4));
  auto rate = double(s.mma->getFlopsPerCycle(call.problem.target));
  if (s.mma->multiply != ElementType::F64)
    rate *= std::min(1.0, (scalar ? c.fmaFlops : c.mmaSyncFlops) /
                              double(call.card.flopsPerCycle));
  double multiply = call.countFlops() / (busy * rate);
  auto loaded = double(s.getKTileBytes(s.tile));
  double read = warps * double(s.getKTileBytes(s.getWarpTile()));
  // Pairs of f64 along K arrive in the wrong registers for A, and are moved.
  constexpr double kMovesSlowdown = 1.12;
  if (!s.readsAhead() && call.problem[Operand::A].kMajor)
    multiply *= kMovesSlowdown;
  // Each warp widens all the weights that it multiplies. A quarter of an SM
  // issues for one warp at a time, and needs two to keep that up.
  double prologue =
      call.countPrologue() * warps / std::min(4.0, resident * warps / 2);
  Limit limits[] = {
      {multiply + prologue, prologue > multiply ? "prologue"
                            : scalar            ? "fma units"
                                                : "tensor cores"},
      {(loaded + read) / c.unifiedSharedRate, "shared memory"},
      {loaded / c.unifiedL2Rate, "L2"},
      {c.unifiedLatency / double(s.stages - 1) / resident, "latency"}};
  Limit kTile = *llvm::max_element(limits);
  for (Limit other : limits)
    kTile.cycles +=
        other.name == kTile.name ? 0 : c.unifiedExposed * other.cycles;
  kTile.cycles += c.unifiedStall / resident;

  auto resultBytes = double(s.tile.row * s.tile.column *
                            getByteWidth(call.problem.result.type));
  double store =
      std::max(resultBytes / c.unifiedL2Rate, call.predictWrites()) +
      (call.predictMisalignedStore() + call.predictEpilogue()) / resident;
  // An SM's blocks share its time, so its last tiles leave none of it idle.
  double tiles = s.splitsK() ? call.wholeTiles * resident
                             : std::ceil(call.tiles / call.sms);
  double cycles =
      tiles *
          (call.kTiles * kTile.cycles + (c.unifiedLatency + store) / resident) +
      call.partialKTiles * resident * kTile.cycles +
      call.partialTiles * (c.unifiedLatency + call.predictPartialStore());
  return {{cycles, kTile.name}, 0};
}
