//===- MultistageModel.cpp - The time of a block of unified warps ---------===//
//
// The blocks on an SM share its multipliers, its shared memory and its path to
// L2. A step takes as long as the busiest of these, plus the stalls that no
// other warp is there to fill.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Gemm/BlockModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

BlockTime tensorcore::predictUnifiedWarps(const Assignment &call) {
  const Schedule &s = call.schedule;
  const Calibration &c = call.constants;
  auto sms = double(call.problem.target.card.smCount);
  double resident = std::ceil(call.blocks / sms);

  // What one step of one block costs. Each quarter of an SM needs a warp to
  // keep it busy, and two for scalars.
  bool scalar = s.instruction->kind == MmaKind::Fma;
  auto warps = double(s.getTeamWarps());
  double busy = std::min(1.0, resident * warps / (scalar ? 8 : 4));
  const Target &target = call.problem.target;
  auto rate = double(s.instruction->getFlopsPerCycle(target));
  if (s.instruction->multiply != ElementType::F64)
    rate *= std::min(1.0, (scalar ? c.fmaFlops : c.mmaSyncFlops) /
                              double(target.card.flopsPerCycle));
  double multiply = countFlops(call) / (busy * rate);
  auto loaded = double(s.getStepBytes(s.tile));
  double read = warps * double(s.getStepBytes(s.getWarpTile()));
  // Pairs of f64 along K arrive in the wrong registers for A, and are moved.
  constexpr double kMovesSlowdown = 1.12;
  if (!s.readsAhead() && call.problem[Operand::A].kMajor)
    multiply *= kMovesSlowdown;
  // Each warp widens all the weights that it multiplies. A quarter of an SM
  // issues for one warp at a time, and needs two to keep that up.
  double widen =
      countWidening(call) * warps / std::min(4.0, resident * warps / 2);
  Limit limits[] = {
      {multiply + widen, widen > multiply ? "prologue"
                         : scalar         ? "fma units"
                                          : "tensor cores"},
      {(loaded + read) / c.unifiedSharedRate, "shared memory"},
      {loaded / c.unifiedL2Rate, "L2"},
      {c.unifiedLatency / double(s.stages - 1) / resident, "latency"}};
  Limit step = *llvm::max_element(
      limits, [](Limit a, Limit b) { return a.cycles < b.cycles; });
  for (Limit other : limits)
    step.cycles +=
        other.name == step.name ? 0 : c.unifiedExposed * other.cycles;
  step.cycles += c.unifiedStall / resident;

  auto resultBytes = double(s.tile.row * s.tile.column *
                            getByteWidth(call.problem[Operand::C].type));
  double store =
      std::max(resultBytes / c.unifiedL2Rate, predictWrites(call)) +
      (predictMisalignedStore(call) + predictFinish(call)) / resident;
  // An SM's blocks share its time, so its last tiles leave none of it idle.
  double tiles =
      s.splitsK() ? call.wholeTiles * resident : std::ceil(call.tiles / sms);
  double cycles = tiles * (call.steps * step.cycles +
                           (c.unifiedLatency + store) / resident) +
                  call.partSteps * resident * step.cycles +
                  call.parts * (c.unifiedLatency + predictSpill(call));
  return {{cycles, step.name}, 0};
}
