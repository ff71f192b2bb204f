//===- Legality.cpp - Which schedules can run -----------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// Applies rules in order, and keeps the first that is broken.
class Rules {
public:
  explicit Rules(unsigned passed) : passed(passed) {}

  template <typename... Args>
  bool require(bool holds, const char *format, Args &&...args) {
    if (!holds && !broken)
      broken = {passed, llvm::formatv(format, std::forward<Args>(args)...)};
    ++passed;
    return !broken;
  }

  std::optional<Rejection> broken;

private:
  unsigned passed;
};
} // namespace

std::optional<Rejection> tensorcore::checkTiles(const Problem &problem,
                                                const Schedule &s) {
  const Instruction &mma = *s.instruction;
  auto kind = InstructionKind(mma.family);
  const Chip &chip = *problem.target.chip;
  Rules rules(0);
  if (!rules.require(s.warps.row % mma.warps == 0,
                     "{0} needs a multiple of {1} warps along M, not {2}", kind,
                     mma.warps, s.warps.row))
    return rules.broken;
  rules.require(s.getConsumerWarps() < kMaxWarpsPerBlock,
                "{0} consumer warps leave no room for a producer among a "
                "block's {1}",
                s.getConsumerWarps(), kMaxWarpsPerBlock);
  int64_t largest = chip.has(Feature::Clusters) ? kMaxClusterSize : 1;
  rules.require(s.getClusterSize() <= largest,
                "a cluster has {0} blocks, and {1} allows {2}",
                s.getClusterSize(), chip.name, largest);
  // A slot's release goes to the whole cluster, so all must share its loads.
  rules.require(s.cluster.row == 1 || s.cluster.column == 1,
                "a cluster extends along M or N, not both");
  rules.require(s.tileK % mma.k == 0,
                "the tile's K, {0}, is not a multiple of {1}", s.tileK, mma.k);
  int64_t rows = s.warps.row / mma.warps * mma.m;
  rules.require(s.tile.row % rows == 0,
                "with {0} warps along M, the tile's M, {1}, must be a multiple "
                "of {2}",
                s.warps.row, s.tile.row, rows);
  rules.require(s.tile.column % (s.warps.column * mma.n) == 0,
                "with {0} warps along N, the tile's N, {1}, must be a multiple "
                "of {2}",
                s.warps.column, s.tile.column, s.warps.column * mma.n);
  rules.require(!mma.asynchronous || s.getWarpTile().column <= mma.maxN,
                "a warp has {0} columns, and {1} has at most {2}",
                s.getWarpTile().column, kind, mma.maxN);
  return rules.broken;
}

static void checkLayouts(Rules &rules, const Problem &problem,
                         const Schedule &s) {
  rules.require(s.load == CopyKind::TMA, "operands are loaded by tma, not {0}",
                s.load);
  // TMA writes whole 16-byte chunks, also past the end of a ragged row.
  rules.require(s.store != CopyKind::TMA ||
                    problem[Operand::C].hasWholeVectors(),
                "a tma store needs rows that start and end on 16-byte "
                "boundaries");
  for (Operand operand : {Operand::A, Operand::B, Operand::C}) {
    char name = "abc"[int(operand)];
    SharedTile tile = getSharedTile(problem, s, operand);
    // A warp's part of a tile starts where a panel does.
    int64_t width = tile.shape.column;
    if (operand != Operand::A && !problem[operand].kMajor)
      width = s.getWarpTile().column;
    if (!rules.require(width % tile.getPanelWidth() == 0,
                       "the {0}-byte swizzle of {1} does not divide its rows "
                       "of {2} bytes",
                       tile.swizzle, name, width * tile.elementBytes))
      return;
    if (operand == Operand::C)
      rules.require(tile.shape.column % s.instruction->n == 0,
                    "the {0}-byte swizzle of c is narrower than {1} elements",
                    tile.swizzle, s.instruction->n);
    else
      rules.require(tile.splitIntoBoxes(s.getSharers(operand)).has_value(),
                    "{0} blocks cannot share the loads of {1}'s {2}x{3} tile "
                    "evenly",
                    s.getSharers(operand), name, tile.shape.row,
                    tile.shape.column);
  }
}

std::optional<Rejection> tensorcore::checkResources(const Problem &problem,
                                                    const Schedule &s) {
  constexpr unsigned kAfterTileRules = 100;
  Rules rules(kAfterTileRules);
  // A consumer starts on a slot before it releases the one before.
  rules.require(s.stages >= 2, "the ring needs at least 2 stages");
  checkLayouts(rules, problem, s);
  if (rules.broken)
    return rules.broken;

  const Chip &chip = *problem.target.chip;
  int64_t bytes = getSharedBytes(problem, s);
  rules.require(bytes <= chip.sharedBytesPerBlock,
                "{0} stages of a {1}x{2}x{3} tile need {4} bytes of shared "
                "memory, and {5} has {6}",
                s.stages, s.tile.row, s.tile.column, s.tileK, bytes, chip.name,
                chip.sharedBytesPerBlock);
  int64_t needed = getNeededRegisters(s), limit = planRegisters(s).consumer;
  rules.require(needed <= limit,
                "a {0}x{1} tile on {2} warps needs {3} registers a thread, "
                "and the limit is {4}",
                s.tile.row, s.tile.column, s.getTeamWarps(), needed, limit);
  if (s.instruction->asynchronous) {
    // ptxas holds each instruction to the count from before `setmaxnreg`.
    constexpr int64_t kBesideAccumulators = 26;
    needed = s.getWarpTile().column / 2 + kBesideAccumulators;
    limit = planRegisters(s).atLaunch;
    rules.require(needed <= limit,
                  "an instruction of {0} columns needs {1} registers a thread, "
                  "and {2} consumer warps start with {3}",
                  s.getWarpTile().column, needed, s.getConsumerWarps(), limit);
  }
  return rules.broken;
}
