//===- Candidates.cpp - The legal schedules of an attention's gradient ----===//

#include "Kernels/AttentionGrad/Config.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;

/// The rules that the streams' tiles depend on.
static bool checkShape(Rules &rules, const Schedule &s) {
  rules.require(s.warps.column <= 2, "the warps have 1 or 2 columns");
  if (s.mma->isAsync()) {
    rules.require(s.getTileWarps() == 2 * kWarpsPerWarpgroup &&
                      s.tile.column == 16 * s.warps.row,
                  "wgmma takes 8 warps, and 16 keys for each row of them");
    rules.require(s.isWarpSpecialized() && s.load == CopyKind::TMA &&
                      s.stages <= 4,
                  "wgmma loads up to 4 stages by TMA, for cooperative warps or "
                  "for two warpgroups in ping_pong");
  } else {
    rules.require(llvm::is_contained({2, 4, 8}, s.getTileWarps()) &&
                      s.tile.column % (16 * s.warps.row) == 0 &&
                      s.tile.column <= 256,
                  "2, 4 or 8 warps take a multiple of 16 keys for each row of "
                  "them, and up to 256");
    rules.require(s.mma->usesTensorCores() && !s.isWarpSpecialized() &&
                      s.load == CopyKind::Async && s.stages <= 2,
                  "with mma_sync, unified warps copy into 1 or 2 stages by "
                  "cp.async");
  }
  return rules.require(
      s.tile.row % (16 * s.warps.column) == 0 && s.tile.row <= 128,
      "a step takes up to 128 queries, and a multiple of 16 for each column of "
      "warps");
}

bool attention_grad::check(Rules &rules, const Problem &p,
                           const Schedule &schedule, const Policy &policy,
                           bool maySpill) {
  if (!checkShape(rules, schedule))
    return false;
  Config c(p, schedule);
  rules.require(
      c.getClusterSize() == 1 && c.streamK == 0 && c.reducer == Reducer::Kernel,
      "a gradient has no cluster and no stream_k, and a second kernel "
      "adds its partials");
  rules.require(c.splitK <= 64, "the steps are split into at most 64 parts");
  rules.require(!c.classify || p.canClassify(),
                "classify needs a mask, and sequences that are not packed");

  const Chip &chip = *p.target.chip;
  Resources resources = c.getResources();
  rules.require(resources.getSharedBytes() <= chip.sharedBytesPerBlock,
                "it needs {0} bytes of shared memory, and {1} has {2}",
                resources.getSharedBytes(), chip.name,
                chip.sharedBytesPerBlock);
  int64_t limit = resources.planRegisters(c).consumer;
  bool isLeanest = c.warps.column > 1 && c.tile == Coord{32, 16 * c.warps.row};
  rules.require(resources.registers <= limit || (maySpill && isLeanest),
                "it needs {0} registers, and a thread has {1}",
                resources.registers, limit);
  if (!rules.hold() || policy.workspaceLimit == INT64_MAX)
    return rules.hold();
  return rules.require(c.getWorkspaceBytes() <= policy.workspaceLimit,
                       "it needs {0} bytes of workspace, and the limit is {1}",
                       c.getWorkspaceBytes(), policy.workspaceLimit);
}

namespace {
class Enumerator {
public:
  Enumerator(const Problem &p, const Policy &policy, bool maySpill,
             Candidates &found)
      : p(p), policy(policy), pinned(p.op.getScheduleAttr()),
        maySpill(maySpill), found(found) {}

  void offerTiles(const Mma &mma) {
    Schedule s{&mma};
    s.tileK = p.paddedHeadSize;
    s.load =
        pinned.load.value_or(mma.isAsync() ? CopyKind::TMA : CopyKind::Async);
    s.roles = pinned.roles.value_or(mma.isAsync() ? Roles::Cooperative
                                                  : Roles::Unified);
    s.cluster = {listChoices(pinned.cluster, 0, 1)[0],
                 listChoices(pinned.cluster, 1, 1)[0]};
    s.streamK = pinned.streamK.value_or(0);
    s.reducer = pinned.reducer.value_or(Reducer::Kernel);
    for (int64_t down : listChoices(pinned.warps, 0, {8, 4, 2}))
      for (int64_t across : listChoices(pinned.warps, 1, {1, 2}))
        for (int64_t keys : listChoices(pinned.tile, 1, {16 * down, 32 * down}))
          for (int64_t queries :
               listChoices(pinned.tile, 0, {16, 32, 48, 64, 80, 96, 128}))
            for (int64_t stages : listChoices<int64_t>(pinned.stages, {2, 1})) {
              std::tie(s.warps, s.tile, s.stages) =
                  std::tuple(Coord{down, across}, Coord{queries, keys}, stages);
              offerDivisions(s);
            }
  }

private:
  bool isLegal(const Schedule &s, const Policy &under) {
    Rules rules;
    check(rules, p, s, under, maySpill);
    return found.accept(rules);
  }

  void offerDivisions(Schedule s) {
    s.repack = pinned.repack.value_or(Repack::Both);
    if (!isLegal(s, Policy()))
      return;
    SmallVector<int64_t> splits{1};
    SmallVector<bool> classes{false};
    if (!policy.batchInvariant)
      splits = {1, 2, 4, 8, 16};
    if (p.canClassify())
      classes.push_back(true);
    for (int64_t split : listChoices<int64_t>(pinned.splitK, splits))
      for (bool classify : listChoices<bool>(pinned.classify, classes)) {
        std::tie(s.splitK, s.classify) = std::tie(split, classify);
        offerRepacks(s);
      }
  }

  /// A schedule gives up the copies that the workspace has no room for.
  void offerRepacks(Schedule s) {
    for (Repack repack : listChoices<Repack>(
             pinned.repack, {Repack::Both, Repack::A, Repack::None})) {
      s.repack = repack;
      s.blocksPerSM = planOccupancy({p, s});
      if (isLegal(s, policy))
        return found.legal.push_back(s);
      if (policy.workspaceLimit == INT64_MAX)
        return;
    }
  }

  const Problem &p;
  const Policy &policy;
  Overrides pinned;
  bool maySpill;
  Candidates &found;
};
} // namespace

void attention_grad::enumerateSchedules(const Problem &p, const Policy &policy,
                                        Candidates &found) {
  for (bool maySpill : {false, true})
    if (found.legal.empty())
      Enumerator(p, policy, maySpill, found).offerTiles(*p.findMmas()[0]);
}
