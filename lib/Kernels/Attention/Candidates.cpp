//===- Candidates.cpp - The legal schedules of an attention ---------------===//

#include "Codegen/TileScheduler/Balanced.h"
#include "Kernels/Attention/Config.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// The rules that the streams' tiles depend on.
static bool checkShape(Rules &rules, const Problem &p, const Schedule &s) {
  int64_t warps = s.getTileWarps();
  if (s.mma->isAsync()) {
    StringRef obstacle = p.findWgmmaObstacle();
    rules.require(obstacle.empty(), "wgmma cannot take it, as {0}", obstacle);
    rules.require(
        s.warps.row % kWarpsPerWarpgroup == 0 && warps <= 12 &&
            s.tile.row == 16 * s.warps.row,
        "wgmma takes 64, 128 or 192 queries, with a warp for each 16");
    rules.require(
        s.isWarpSpecialized() && s.load == CopyKind::TMA && s.stages <= 8 &&
            (s.roles != Roles::PingPong || warps > kWarpsPerWarpgroup),
        "wgmma loads up to 8 stages by TMA, for cooperative warps "
        "or for several warpgroups in ping_pong");
  } else {
    rules.require(llvm::isPowerOf2_64(warps) && warps <= 8 &&
                      s.tile.row % (16 * s.warps.row) == 0,
                  "1, 2, 4 or 8 warps take a multiple of 16 queries each");
    rules.require(
        !s.isWarpSpecialized() &&
            (s.load == CopyKind::Plain ||
             s.load == getThreadCopy(*p.target.chip)) &&
            s.stages <= (s.load == CopyKind::Async ? 4 : 1),
        "without wgmma, unified warps copy into 1 stage synchronously, "
        "or into up to 4 by cp.async where the chip has it");
  }
  rules.require(s.tile.column % 16 == 0 && s.tile.column <= 256,
                "a tile takes a multiple of 16 keys, up to 256");
  return rules.require(
      p.paddedValueSize <= 256 * s.warps.column &&
          (s.warps.column == 1 ||
           p.paddedValueSize % (64 * s.warps.column) == 0),
      "each column of warps takes up to 256 of the values' {0} channels, and "
      "several columns take a multiple of 64 each",
      p.paddedValueSize);
}

/// The rules of how the work is divided.
static void checkDivision(Rules &rules, const Config &c, const Policy &policy) {
  const Problem &p = c.problem;
  rules.require(c.splitK == 1 || !policy.batchInvariant || p.sizes.isStatic(),
                "a split of dynamic sizes is not batch-invariant");
  rules.require(c.streamK == 0 || !policy.batchInvariant,
                "stream_k is not batch-invariant");
  rules.require(c.splitK == 1 || !c.isPlanned(),
                "packed queries are split by stream_k, and not by split_k");
  rules.require(c.streamK ==
                    BalancedGrid::getMaxBlocks(c.streamK, p.getHeadGroups()),
                "stream_k has too many blocks for one plan");
  rules.require(c.reducer != Reducer::Cluster,
                "split keys are combined by the last block or by a kernel");
  // Its warps meet at a barrier, which would undo their alternation.
  rules.require(!c.addsPartials() || c.roles != Roles::PingPong,
                "the last block combines split keys only without ping_pong");
  rules.require(!c.classify || p.canClassify(),
                "classify needs a mask, and sequences that are not packed");
  rules.require(!c.classify || !c.streamK || !p.listsEachHead(),
                "stream_k needs the same visible tiles in every head");
  rules.require(
      c.getClusterSize() == 1 ||
          (c.cluster == Coord{2, 1} && c.isWarpSpecialized() && !p.isRagged() &&
           !c.splitsK() &&
           (!c.classify || (c.getClusterHeads() > 1 && !p.listsEachHead())) &&
           p.packedHeads == 1),
      "only wgmma has a cluster, of [2, 1], without lengths, splits or packed "
      "heads, and whose blocks skip the same tiles");
}

bool attention::check(Rules &rules, const Problem &p, const Schedule &schedule,
                      const Policy &policy, bool maySpill) {
  if (!checkShape(rules, p, schedule))
    return false;
  Config c(p, schedule);
  rules.require(c.isWarpSpecialized() || c.stages == 1 || c.sharesKeys,
                "without wgmma, only keys that are also the values have more "
                "than 1 stage");
  rules.require(c.warps.column == 1 ||
                    c.getWarpChannels() % c.streams[V].tile.getPanelWidth() ==
                        0,
                "each column of warps takes whole panels of the values");

  const Chip &chip = *p.target.chip;
  Resources resources = c.getResources();
  rules.require(resources.getSharedBytes() <= chip.sharedBytesPerBlock,
                "it needs {0} bytes of shared memory, and {1} has {2}",
                resources.getSharedBytes(), chip.name,
                chip.sharedBytesPerBlock);
  // No schedule holds less than the leanest, in a thread with more registers.
  int64_t limit = resources.planRegisters(c).consumer;
  bool isLeanest = c.tile.row == 16 * c.warps.row &&
                   c.tile.column <= (c.mma->isAsync() ? 32 : 16) &&
                   (limit == kMaxRegistersPerThread || c.warps.column > 1);
  rules.require(resources.registers <= limit || (maySpill && isLeanest),
                "it needs {0} registers, and a thread has {1}",
                resources.registers, limit);
  checkDivision(rules, c, policy);
  if (!rules.hold() || policy.workspaceLimit == INT64_MAX)
    return rules.hold();
  int64_t bytes = c.getWorkspaceBytes() + c.getRepackBytes();
  return rules.require(bytes <= policy.workspaceLimit,
                       "it needs {0} bytes of workspace, and the limit is {1}",
                       bytes, policy.workspaceLimit);
}

/// A row's bits follow from the instruction and the keys of a tile. The sizes
/// of a packed batch must decide neither, if the bits are not to depend on it.
static bool hasFixedBits(const Problem &p, const Policy &policy) {
  return policy.batchInvariant &&
         (p.op.getQueryOffsets() || p.op.getKeyOffsets());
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
    s.load = pinned.load.value_or(
        mma.readsShared() ? CopyKind::TMA : getThreadCopy(*p.target.chip));
    SmallVector<Roles> roles{Roles::Unified};
    SmallVector<int64_t> warps{1, 2, 4, 8}, columns{1}, keys{16, 32, 64, 128};
    if (mma.isAsync()) {
      roles = {Roles::PingPong, Roles::Cooperative};
      warps = {4, 8, 12};
      keys = {32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 256};
    }
    if (p.paddedValueSize > 256)
      // Beside 256 channels, a warp has no registers to read operands ahead.
      columns = {mma.isAsync() || p.paddedValueSize < 512 ? 2 : 4};
    if (hasFixedBits(p, policy))
      keys = {p.paddedHeadSize > 128 ? 32 : 64};

    for (int64_t count : listChoices(pinned.warps, 0, warps))
      for (int64_t across : listChoices(pinned.warps, 1, columns))
        for (int64_t rows :
             listChoices(pinned.tile, 0, {16 * count, 32 * count}))
          for (int64_t width : listChoices(pinned.tile, 1, keys))
            for (Roles role : listChoices<Roles>(pinned.roles, roles)) {
              std::tie(s.warps, s.tile, s.roles) =
                  std::tuple(Coord{count, across}, Coord{rows, width}, role);
              offerStages(s);
            }
  }

private:
  bool isLegal(const Schedule &s, const Policy &under) {
    Rules rules;
    check(rules, p, s, under, maySpill);
    return found.accept(rules);
  }

  /// With `wgmma`, the deepest pipeline that crowds nothing out is the best.
  /// Otherwise depth competes with occupancy, which the cost model judges.
  void offerStages(Schedule s) {
    s.repack = pinned.repack.value_or(Repack::Both);
    SmallVector<int64_t> depths{4, 3, 2};
    if (!s.isWarpSpecialized())
      depths = p.op.getKey() == p.op.getValue() ? SmallVector<int64_t>{1, 2, 3}
                                                : SmallVector<int64_t>{1};
    std::optional<Schedule> deepest;
    for (int64_t depth : listChoices<int64_t>(pinned.stages, depths)) {
      s.stages = depth;
      if (!isLegal(s, Policy()))
        continue;
      if (!s.isWarpSpecialized())
        offerDivisions(s);
      else if (deepest = s; !Config(p, s).isCramped)
        break;
    }
    if (deepest)
      offerDivisions(*deepest);
  }

  void offerDivisions(Schedule s) {
    s.blocksPerSM = planOccupancy({p, s});
    // The bits of a row follow from the tile and the split.
    SmallVector<int64_t> splits{1}, streams{0}, clusters{1};
    SmallVector<bool> classes{false};
    if (!policy.batchInvariant)
      splits = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64};
    // A pinned split says all of how the work is divided.
    if (!policy.batchInvariant && !pinned.splitK)
      streams.push_back(BalancedGrid::getMaxBlocks(
          s.getResidentClusters(p.target.card), p.getHeadGroups()));
    if (s.isWarpSpecialized() && !pinned.splitK)
      clusters.push_back(2);
    if (p.canClassify())
      classes.push_back(true);

    for (int64_t split : listChoices<int64_t>(pinned.splitK, splits))
      for (int64_t stream : listChoices<int64_t>(pinned.streamK, streams))
        for (int64_t cluster : listChoices(pinned.cluster, 0, clusters))
          for (bool classify : listChoices<bool>(pinned.classify, classes)) {
            std::tie(s.splitK, s.streamK, s.classify) =
                std::tie(split, stream, classify);
            s.cluster = {cluster, listChoices(pinned.cluster, 1, 1)[0]};
            if (split == 1 || stream == 0)
              offerReducers(s);
          }
  }

  void offerReducers(Schedule s) {
    for (Reducer reducer : listChoices<Reducer>(
             pinned.reducer, {Reducer::Kernel, Reducer::LastBlock})) {
      s.reducer = reducer;
      offerRepacks(s);
      if (!s.splitsK())
        return;
    }
  }

  /// A schedule gives up the copies that the workspace has no room for.
  void offerRepacks(Schedule s) {
    for (Repack repack : listChoices<Repack>(
             pinned.repack, {Repack::Both, Repack::A, Repack::None})) {
      if (std::exchange(s.repack, repack) != repack)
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

void attention::enumerateSchedules(const Problem &p, const Policy &policy,
                                   Candidates &found) {
  // The widest heads may leave a thread too few registers for any tile.
  for (bool maySpill : {false, true})
    if (found.legal.empty())
      for (const Mma *mma : p.findMmas())
        if (found.legal.empty() || !hasFixedBits(p, policy))
          Enumerator(p, policy, maySpill, found).offerTiles(*mma);

  // Among equal times, the simplest kernel wins.
  llvm::sort(found.legal, [](const Schedule &a, const Schedule &b) {
    auto order = [](const Schedule &s) {
      return std::tie(s.streamK, s.splitK, s.classify, s.cluster.row,
                      s.tile.row, s.tile.column, s.warps.row, s.warps.column,
                      s.roles, s.stages, s.reducer);
    };
    return order(a) < order(b);
  });
}
