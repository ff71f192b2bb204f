//===- Legality.cpp - Which schedules can run -----------------------------===//

#include "Kernels/Gemm/Legality.h"

#include "Hardware/Sparsity.h"

using namespace mlir;
using namespace mlir::tensorcore;

std::optional<Rejection> tensorcore::checkTiles(const Problem &problem,
                                                const Schedule &s) {
  const Mma &mma = *s.instruction;
  auto kind = InstructionKind(mma.kind);
  const Chip &chip = *problem.target.chip;
  Rules rules(0);
  rules.require((s.roles == Roles::Unified) != mma.isAsync(),
                "{0} cannot run with {1} roles", kind, s.roles);
  if (!rules.require(s.warps.row % mma.getWarps() == 0,
                     "{0} needs a multiple of {1} warps along M, not {2}", kind,
                     mma.getWarps(), s.warps.row))
    return rules.broken;
  rules.require(s.getConsumerWarps() <= kMaxWarpsPerBlock,
                "a block has at most {0} warps, not {1}", kMaxWarpsPerBlock,
                s.getConsumerWarps());
  rules.require(s.roles == Roles::Unified ||
                    s.getConsumerWarps() < kMaxWarpsPerBlock,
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
  // Copies move whole vectors, and swizzles whole groups of rows.
  int64_t k = std::max(mma.sparse ? sparsity::kBlockK : mma.k, kSwizzleRows);
  for (Operand operand : {Operand::A, Operand::B})
    k = std::max(k, kVectorBytes / getByteWidth(problem[operand].type) *
                        problem[operand].packing);
  rules.require(s.tileK % k == 0, "the tile's K, {0}, is not a multiple of {1}",
                s.tileK, k);
  rules.require(problem.arithmetic.fold % s.tileK == 0,
                "the tile's K, {0}, does not divide the {1} after which sums "
                "are folded",
                s.tileK, problem.arithmetic.fold);
  rules.require(!problem[Operand::B].sparse,
                "only an instruction's A is sparse, so swap must be {0}",
                !s.swap);
  constexpr int64_t kRowsOfWarp = 16;
  rules.require(!problem[Operand::B].held, "with a prologue, {0} needs swap",
                kind);
  rules.require(!problem[Operand::A].held ||
                    (s.warps.column == 1 && s.getWarpTile().row == kRowsOfWarp),
                "{0} takes {1} from registers, as it {2}, and so needs warps "
                "along M alone that have {3} rows each",
                kind, "ab"[s.swap],
                problem.hasPrologue() ? "has a prologue"
                                      : "does not have K contiguous",
                kRowsOfWarp);
  rules.require(s.halves == 1 || (!s.swap && s.warps.column == 1),
                "a thread needs both sums of a pair, so there is no swap, and "
                "warps lie along M alone");
  int64_t rows = s.warps.row * kRowsOfWarp;
  rules.require(s.tile.row % rows == 0,
                "with {0} warps along M, the tile's M, {1}, must be a multiple "
                "of {2}",
                s.warps.row, s.tile.row, rows);
  rules.require(s.tile.column % (s.warps.column * mma.n) == 0,
                "with {0} warps along N, the tile's N, {1}, must be a multiple "
                "of {2}",
                s.warps.column, s.tile.column, s.warps.column * mma.n);
  rules.require(!mma.isAsync() || s.getInstructionWidth() <= mma.maxN,
                "a warp has {0} columns, and {1} has at most {2}",
                s.getInstructionWidth(), kind, mma.maxN);
  return rules.broken;
}

static void checkCopies(Rules &rules, const Problem &problem,
                        const Schedule &s) {
  const Chip &chip = *problem.target.chip;
  bool byTMA = s.load == CopyKind::TMA;
  rules.require(chip.has(Feature::TMA) || (!byTMA && s.store != CopyKind::TMA),
                "{0} has no tma", chip.name);
  rules.require(problem.tmaObstacle.empty() ||
                    (!byTMA && s.store != CopyKind::TMA),
                "tma cannot serve, as {0}", problem.tmaObstacle);
  rules.require(
      !byTMA || !problem.wholeStepsOnly ||
          problem.most.k / problem.taps % s.tileK == 0,
      "with tma, the tile's K, {0}, must divide a group's {1} channels",
      s.tileK, problem.most.k / problem.taps);
  rules.require(s.store != CopyKind::TMA || !problem[Operand::C].windowed,
                "a tma store needs pixels that are evenly spaced");
  rules.require(chip.has(Feature::AsyncCopy) || s.load != CopyKind::Async,
                "{0} has no async copies", chip.name);
  rules.require(byTMA || !s.instruction->isAsync(),
                "operands are loaded by tma, not {0}", s.load);
  // One lane releases a slot, and only a collective read speaks for the others.
  rules.require(!byTMA || s.instruction->kind != MmaKind::Fma,
                "fma needs async or plain loads");
  rules.require(byTMA || s.getClusterSize() == 1,
                "the blocks of a cluster share loads only by tma");
  rules.require(s.store == CopyKind::TMA || s.store == CopyKind::Plain,
                "a store is tma or plain, not {0}", s.store);
  for (Operand operand : {Operand::A, Operand::B})
    rules.require(!problem[operand].converts() ||
                      (s.mayRepack(operand) && s.load != CopyKind::Gather),
                  "{0} must be repacked, which converts it to {1}",
                  "ab"[int(operand) ^ int(s.swap)],
                  getName(problem[operand].type));
  for (Operand operand : {Operand::A, Operand::B})
    rules.require(problem[operand].aligned || s.mayRepack(operand) ||
                      s.load == CopyKind::Gather,
                  "the rows of {0} are not aligned, so it must be repacked or "
                  "gathered",
                  "ab"[int(operand) ^ int(s.swap)]);
}

static void checkLayouts(Rules &rules, const Problem &problem,
                         const Schedule &s) {

  // TMA writes whole 16-byte chunks, also past the end of a ragged row.
  rules.require(
      s.store != CopyKind::TMA || problem[Operand::C].aligned,
      "a tma store needs contiguous rows that start and end on 16-byte "
      "boundaries");
  // The other results are staged in pieces of the same shape.
  int64_t least =
      std::max<int64_t>(8, kVectorBytes / problem.finish.narrowestBytes);
  for (Operand operand : {Operand::A, Operand::B, Operand::C}) {
    char name = "abc"[int(operand)];
    SharedTile tile = getSharedTile(problem, s, operand);
    int64_t width = getSwizzleSpan(problem, s, operand);
    if (!rules.require(width % tile.getPanelWidth() == 0,
                       "the {0}-byte swizzle of {1} does not divide its rows "
                       "of {2} bytes",
                       tile.swizzle, name, width * tile.getElementBytes()))
      return;
    // A sparse wgmma reads 64 bytes of each row of B from one panel.
    rules.require(operand != Operand::B || !problem[operand].kMajor ||
                      !s.instruction->sparse || !s.instruction->isAsync() ||
                      tile.swizzle >= 64,
                  "a sparse wgmma needs a swizzle of b of at least 64 bytes");
    // The two halves must lie as one tile would.
    rules.require(problem[operand].halves == 1 || width == tile.getPanelWidth(),
                  "a pair needs a tile whose K is one swizzle of b wide");
    if (operand == Operand::C)
      rules.require(tile.shape.column % least == 0,
                    "the {0}-byte swizzle of c is narrower than {1} elements",
                    tile.swizzle, least);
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
  checkCopies(rules, problem, s);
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
  if (s.instruction->isAsync()) {
    // ptxas holds each instruction to the count from before `setmaxnreg`.
    constexpr int64_t kBesideAccumulators = 26;
    needed = s.getInstructionWidth() / 2 + kBesideAccumulators;
    limit = planRegisters(s).atLaunch;
    rules.require(needed <= limit,
                  "an instruction of {0} columns needs {1} registers a thread, "
                  "and {2} consumer warps start with {3}",
                  s.getInstructionWidth(), needed, s.getConsumerWarps(), limit);
  }
  return rules.broken;
}

std::optional<Rejection> tensorcore::checkPolicy(const Problem &problem,
                                                 const Schedule &s,
                                                 const Policy &policy) {
  constexpr unsigned kAfterResourceRules = 200;
  Rules rules(kAfterResourceRules);
  rules.require(!s.splitsK() || !problem.groups,
                "groups are computed in one launch, so their K is not split");
  rules.require(!s.splitsK() || s.halves == 1, "the K of a pair is not split");
  rules.require(!s.streamK || !policy.keepsOrder(problem),
                "stream_k cuts K where M dictates, and batch-invariant is set");
  int64_t bytes = getWorkspaceBytes(problem, s);
  rules.require(
      bytes <= policy.workspaceLimit,
      "it may need {0} bytes of workspace, and workspace-limit is {1}", bytes,
      policy.workspaceLimit);
  return rules.broken;
}
