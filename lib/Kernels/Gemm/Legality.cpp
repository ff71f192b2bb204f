//===- Legality.cpp - Which schedules can run -----------------------------===//

#include "Hardware/Sparsity.h"
#include "Kernels/Gemm/Config.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

bool gemm::checkTiles(Rules &rules, const Config &c) {
  const Problem &p = c.problem;
  const Mma &mma = *c.mma;
  auto kind = InstructionKind(mma.kind);
  const Chip &chip = *p.target.chip;
  rules.require(c.isWarpSpecialized() == mma.isAsync(),
                "{0} cannot run with {1} roles", kind, c.roles);
  if (!rules.require(c.warps.row % mma.getWarps() == 0,
                     "{0} needs a multiple of {1} warps along M, not {2}", kind,
                     mma.getWarps(), c.warps.row))
    return false;
  rules.require(c.getConsumerWarps() <= kMaxWarpsPerBlock,
                "a block has at most {0} warps, not {1}", kMaxWarpsPerBlock,
                c.getConsumerWarps());
  rules.require(!c.isWarpSpecialized() ||
                    c.getConsumerWarps() < kMaxWarpsPerBlock,
                "{0} consumer warps leave no room for a producer among a "
                "block's {1}",
                c.getConsumerWarps(), kMaxWarpsPerBlock);

  int64_t largest = chip.has(Feature::Clusters) ? kMaxClusterSize : 1;
  rules.require(c.getClusterSize() <= largest,
                "a cluster has {0} blocks, and {1} allows {2}",
                c.getClusterSize(), chip.name, largest);
  // A stage's release goes to the whole cluster, so all must share its loads.
  rules.require(c.cluster.row == 1 || c.cluster.column == 1,
                "a cluster extends along M or N, not both");

  // Copies move whole vectors, and swizzles whole groups of rows.
  int64_t k = std::max(mma.sparse ? sparsity::kBlockK : mma.k, kSwizzleRows);
  for (const InputMatrix &input : p.inputs)
    k = std::max(k, 8 * kVectorBytes / getBitWidth(input.type) *
                        input.kPerElement);
  rules.require(c.tileK % k == 0, "the tile's K, {0}, is not a multiple of {1}",
                c.tileK, k);
  rules.require(p.arithmetic.promotionK % c.tileK == 0,
                "the tile's K, {0}, does not divide the {1} after which "
                "accumulators are promoted",
                c.tileK, p.arithmetic.promotionK);
  rules.require(!p[Operand::B].sparse,
                "only an instruction's A is sparse, so swap must be {0}",
                !c.swap);

  constexpr int64_t kRowsOfWarp = 16;
  rules.require(!p[Operand::B].viaRegisters || mma.b != Home::Shared,
                "with a prologue, {0} needs swap", kind);
  rules.require(!p[Operand::A].viaRegisters ||
                    (c.warps.column == 1 && c.getWarpTile().row == kRowsOfWarp),
                "{0} takes {1} from registers, as it {2}, and so needs warps "
                "along M alone that have {3} rows each",
                kind, "ab"[c.swap],
                p.hasPrologue() ? "has a prologue"
                                : "does not have K contiguous",
                kRowsOfWarp);
  rules.require(c.rhsCount == 1 || (!c.swap && c.warps.column == 1),
                "a thread needs both accumulators of a gated GEMM, so there is "
                "no swap, and warps lie along M alone");
  if (int64_t span = p.epilogue.span) {
    rules.require(!c.swap,
                  "an epilogue with a neighbor or a reduce has no swap");
    rules.require(c.getWarpTile().column % span == 0,
                  "the epilogue exchanges values within {0} columns, which "
                  "must divide a warp's {1}",
                  span, c.getWarpTile().column);
  }
  int64_t rows = c.warps.row * kRowsOfWarp;
  rules.require(c.tile.row % rows == 0,
                "with {0} warps along M, the tile's M, {1}, must be a multiple "
                "of {2}",
                c.warps.row, c.tile.row, rows);
  rules.require(c.tile.column % (c.warps.column * mma.n) == 0,
                "with {0} warps along N, the tile's N, {1}, must be a multiple "
                "of {2}",
                c.warps.column, c.tile.column, c.warps.column * mma.n);
  return rules.require(mma.issuer != Issuer::Warpgroup ||
                           c.getMmaWidth() <= mma.maxN,
                       "a warp has {0} columns, and {1} has at most {2}",
                       c.getMmaWidth(), kind, mma.maxN);
}

static void checkCopies(Rules &rules, const Config &c) {
  const Problem &p = c.problem;
  const Chip &chip = *p.target.chip;
  bool byTMA = c.load == CopyKind::TMA,
       anyTMA = byTMA || c.store == CopyKind::TMA;
  rules.require(!anyTMA || chip.has(Feature::TMA), "{0} has no tma", chip.name);
  rules.require(!anyTMA || p.tmaObstacle.empty(), "tma cannot serve, as {0}",
                p.tmaObstacle);
  rules.require(
      !byTMA || !p.needsWholeKTiles || p.max.k / p.taps % c.tileK == 0,
      "with tma, the tile's K, {0}, must divide a group's {1} channels",
      c.tileK, p.max.k / p.taps);
  rules.require(c.store != CopyKind::TMA || !p.result.im2col,
                "a tma store needs pixels that are evenly spaced");
  rules.require(chip.has(Feature::AsyncCopy) || c.load != CopyKind::Async,
                "{0} has no async copies", chip.name);
  rules.require(byTMA || !c.mma->readsShared(),
                "operands are loaded by tma, not {0}", c.load);
  // One lane releases a stage, and only a collective read speaks for the
  // others.
  rules.require(!byTMA || c.mma->issuer != Issuer::Thread,
                "fma needs async or plain loads");
  rules.require(byTMA || c.getClusterSize() == 1,
                "the blocks of a cluster share loads only by tma");
  rules.require(byTMA || p.siblingWidths.empty(),
                "sibling GEMMs share a launch only with tma loads");
  rules.require(c.store == CopyKind::TMA || c.store == CopyKind::Plain,
                "a store is tma or plain, not {0}", c.store);
  for (Operand operand : kInputs)
    rules.require(!p[operand].converts() ||
                      (c.mayRepack(operand) && c.load != CopyKind::Gather),
                  "{0} must be repacked, which converts it to {1}",
                  "ab"[int(p.getOwn(operand))], getName(p[operand].type));
  for (Operand operand : kInputs)
    rules.require(p[operand].aligned || c.mayRepack(operand) ||
                      c.load == CopyKind::Gather,
                  "the rows of {0} are not aligned, so it must be repacked or "
                  "gathered",
                  "ab"[int(p.getOwn(operand))]);
}

static void checkLayouts(Rules &rules, const Config &c) {
  const Problem &p = c.problem;
  // TMA writes whole 16-byte chunks, also past the end of a ragged row.
  rules.require(
      c.store != CopyKind::TMA || p.result.aligned,
      "a tma store needs contiguous rows that start and end on 16-byte "
      "boundaries");
  for (Operand operand : {Operand::A, Operand::B, Operand::C}) {
    char name = "abc"[int(operand)];
    SharedTile tile = c.getSharedTile(operand);
    int64_t width = c.getSwizzleSpan(operand);
    if (!rules.require(width % tile.getPanelWidth() == 0,
                       "the {0}-byte swizzle of {1} does not divide its rows "
                       "of {2} bytes",
                       tile.swizzle, name, width * tile.elementBits / 8))
      return;
    if (operand == Operand::C) {
      // Auxiliary outputs are staged in subtiles of the same shape.
      int64_t min =
          std::max<int64_t>(8, kVectorBytes / p.epilogue.narrowestBytes);
      rules.require(tile.shape.column % min == 0,
                    "the {0}-byte swizzle of c is narrower than {1} elements",
                    tile.swizzle, min);
      return;
    }
    // A sparse wgmma reads 64 bytes of each row of B from one panel.
    rules.require(operand != Operand::B || !p[operand].kMajor ||
                      !c.mma->sparse || !c.mma->readsShared() ||
                      tile.swizzle >= 64,
                  "a sparse wgmma needs a swizzle of b of at least 64 bytes");
    tile = c.getFilledTile(operand);
    rules.require(tile.splitIntoBoxes(c.getMulticast(operand)).has_value(),
                  "{0} blocks cannot share the loads of {1}'s {2}x{3} tile",
                  c.getMulticast(operand), name, tile.shape.row,
                  tile.shape.column);
  }
}

static void checkRecomputed(Rules &rules, const Config &c) {
  const Problem &p = c.problem;
  if (!p.recomputed)
    return;
  const InputMatrix &a = p[p.getOwn(Operand::A)];
  rules.require(a.kMajor && a.aligned && !a.viaRegisters && !c.mma->sparse &&
                    p.max.batch == 1 && !c.problem.addsZeros &&
                    p.max.k % c.getRunLength() == 0,
                "rows are recomputed only for a dense matrix that needs no "
                "repacking");
  rules.require(a.mmaType != ElementType::TF32,
                "only loads round to TF32, so its rows are not recomputed");
  rules.require(p.getMaxRows() <= c.streams.back().tile.shape.row,
                "recomputed rows must lie in one tile");
  rules.require(c.getClusterSize() == 1,
                "blocks that recompute rows share no loads");
  rules.require(p.getMaxRows() * p.recomputed->reductions <= kWarpTotals,
                "recomputed rows have at most {0} totals", kWarpTotals);
}

bool gemm::checkResources(Rules &rules, const Config &c) {
  // A consumer starts on a stage before it releases the one before.
  rules.require(c.stages >= 2, "the pipeline needs at least 2 stages");
  checkCopies(rules, c);
  checkLayouts(rules, c);
  checkRecomputed(rules, c);
  if (!rules.hold())
    return false;

  const Chip &chip = *c.problem.target.chip;
  Resources resources = c.getResources();
  RegisterPlan plan = resources.planRegisters(c);
  rules.require(resources.getSharedBytes() <= chip.sharedBytesPerBlock,
                "{0} stages of a {1}x{2}x{3} tile need {4} bytes of shared "
                "memory, and {5} has {6}",
                c.stages, c.tile.row, c.tile.column, c.tileK,
                resources.getSharedBytes(), chip.name,
                chip.sharedBytesPerBlock);
  rules.require(resources.registers <= plan.consumer,
                "a {0}x{1} tile on {2} warps needs {3} registers a thread, "
                "and the limit is {4}",
                c.tile.row, c.tile.column, c.getTileWarps(),
                resources.registers, plan.consumer);
  // ptxas holds each instruction to the count from before `setmaxnreg`.
  constexpr int64_t kBesideAccumulators = 26;
  int64_t needed = c.getMmaWidth() / 2 + kBesideAccumulators;
  return rules.require(
      !c.isWarpSpecialized() || needed <= plan.atLaunch,
      "an instruction of {0} columns needs {1} registers a thread, "
      "and {2} consumer warps start with {3}",
      c.getMmaWidth(), needed, c.getConsumerWarps(), plan.atLaunch);
}

static void checkReducingCluster(Rules &rules, const Config &c) {
  const Problem &p = c.problem;
  const Chip &chip = *p.target.chip;
  int64_t largest = chip.has(Feature::Clusters) ? kMaxClusterSize : 1;
  rules.require(
      c.splitK > 1 && c.splitK <= largest,
      "a cluster adds the parts of a split_k, of which {0} allows {1}",
      chip.name, largest);
  rules.require(c.getClusterSize() == 1 && c.getConsumers() == 1 &&
                    c.load == CopyKind::TMA,
                "a cluster that adds partials has one consumer, and tma loads "
                "that it does not share");
  rules.require(
      p.countKTiles(p.min.k, c.tileK) >= c.splitK && !p.mayOverflow(),
      "each block of a cluster needs a k-tile, and totals of 32 bits");
}

bool gemm::checkPolicy(Rules &rules, const Config &c, const Policy &policy) {
  rules.require(!c.splitsK() || !c.problem.groups,
                "groups are computed in one launch, so their K is not split");
  rules.require(!c.splitsK() || c.addsPartials() ||
                    (c.rhsCount == 1 && !c.problem.epilogue.span &&
                     !c.problem.recomputed),
                "a second kernel cannot finish a gate, a neighbor, a reduce or "
                "recomputed rows");
  if (c.splitsK() && c.reducer == Reducer::Cluster)
    checkReducingCluster(rules, c);
  rules.require(!c.streamK || !keepsOrder(c.problem, policy),
                "stream_k cuts K where M dictates, and batch-invariant is set");
  int64_t bytes = c.getWorkspaceBytes();
  return rules.require(
      bytes <= policy.workspaceLimit,
      "it may need {0} bytes of workspace, and workspace-limit is {1}", bytes,
      policy.workspaceLimit);
}
