//===- UnifiedCostModel.cpp - The time of unified warps -------------------===//
//
// The blocks on an SM share its multipliers, its shared memory and its path to
// L2. A step takes as long as the busiest of these, plus the stalls that no
// other warp is there to fill. Times are in cycles.
//
//===----------------------------------------------------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/CostModel.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Chips with asynchronous instructions reach their peak only through those.
static constexpr double kMaxMmaSyncFlops = 2560;
/// Widening and reading the factors take about half of the issue slots.
static constexpr double kFmaFlops = 128;
static constexpr double kUnifiedSharedRate = 128;
static constexpr double kUnifiedL2Rate = 40;
static constexpr double kUnifiedLoadLatency = 700;
/// From one warp's arrival at a step's barrier to the pipes being full again.
static constexpr double kUnifiedStepStall = 100;
static constexpr double kUnifiedLaunch = 3000;

Prediction tensorcore::predictUnified(const Problem &problem,
                                      const Schedule &s) {
  const Chip &chip = *problem.target.chip;
  Coord grid = getClusterGrid(problem, s);
  int64_t tiles = grid.row * grid.column * s.getClusterSize();
  int64_t perSM = llvm::divideCeilSigned(tiles, problem.target.card.smCount);
  int64_t resident = std::min(perSM, s.blocksPerSM);
  int64_t waves = llvm::divideCeilSigned(perSM, resident);

  // What one step of one block costs. Each quarter of an SM needs a warp to
  // keep it busy, and two for scalars.
  bool scalar = s.instruction->family == Family::Fma;
  double warps = double(s.getTeamWarps());
  double busy = std::min(1.0, double(resident) * warps / (scalar ? 8 : 4));
  double rate = busy * std::min(double(chip.flopsPerCycle),
                                scalar ? kFmaFlops : kMaxMmaSyncFlops);
  double multiply = 2.0 * double(s.tile.row * s.tile.column * s.tileK) / rate;
  double rowBytes = double(s.tileK * getByteWidth(s.instruction->multiply));
  double loaded = double(s.tile.row + s.tile.column) * rowBytes;
  double read =
      warps * double(s.getWarpTile().row + s.getWarpTile().column) * rowBytes;
  double latency = kUnifiedLoadLatency / double((s.stages - 1) * resident);
  std::pair<double, StringRef> limits[] = {
      {multiply, scalar ? "fma units" : "tensor cores"},
      {(loaded + read) / kUnifiedSharedRate, "shared memory"},
      {loaded / kUnifiedL2Rate, "L2"},
      {latency, "latency"}};
  auto [step, bound] = *llvm::max_element(limits, llvm::less_first());
  // The other resources never overlap with the busiest one entirely.
  constexpr double kExposed = 0.1;
  for (auto [cycles, name] : limits)
    step += name == bound ? 0 : kExposed * cycles;
  step += kUnifiedStepStall / double(resident);

  double resultBytes = double(getByteWidth(problem[Operand::C].type));
  double ends = (kUnifiedLoadLatency + double(s.tile.row * s.tile.column) *
                                           resultBytes / kUnifiedL2Rate) /
                double(resident);
  double steps = double(llvm::divideCeilSigned(problem.k, s.tileK));
  double hertz = 1.755e9;
  double seconds = double(perSM) * (steps * step + ends) / hertz;

  double bytes = 0;
  for (const Matrix &matrix : problem.matrices)
    bytes += double(matrix.shape.row * matrix.shape.column *
                    getByteWidth(matrix.type));
  double memory = bytes / 3e12;
  return {kUnifiedLaunch / hertz + std::max(seconds, memory) +
              kExposed * std::min(seconds, memory),
          memory > seconds ? "memory" : bound, waves};
}
