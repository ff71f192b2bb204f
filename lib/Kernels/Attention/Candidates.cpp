//===- Candidates.cpp - The legal schedules of an attention ---------------===//

#include "Kernels/Attention/Config.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

bool attention::check(Rules &rules, const Config &c, const Policy &policy,
                      bool maySpill) {
  const Problem &p = c.problem;
  const Chip &chip = *p.target.chip;
  int64_t warps = c.getTileWarps();
  if (c.mma->isAsync()) {
    rules.require(
        warps % kWarpsPerWarpgroup == 0 && warps <= 12 &&
            c.tile.row == 16 * warps,
        "wgmma takes 64, 128 or 192 queries, with a warp for each 16");
    rules.require(
        c.isWarpSpecialized() && c.load == CopyKind::TMA && c.stages <= 8 &&
            (c.roles != Roles::PingPong || warps > kWarpsPerWarpgroup),
        "wgmma loads up to 8 stages by TMA, for cooperative warps "
        "or for several warpgroups in ping_pong");
  } else {
    rules.require(llvm::isPowerOf2_64(warps) && warps <= 8 &&
                      c.tile.row % (16 * warps) == 0,
                  "1, 2, 4 or 8 warps take a multiple of 16 queries each");
    rules.require(
        !c.isWarpSpecialized() && c.stages == 1 &&
            (c.load == CopyKind::Plain || c.load == getThreadCopy(chip)),
        "without wgmma, unified warps copy into 1 stage: synchronously, "
        "or by cp.async where the chip has it");
  }
  if (!rules.require(c.tile.column % 16 == 0 && c.tile.column <= 256,
                     "a tile takes a multiple of 16 keys, up to 256"))
    return false;

  Resources resources = c.getResources();
  rules.require(resources.getSharedBytes() <= chip.sharedBytesPerBlock,
                "it needs {0} bytes of shared memory, and {1} has {2}",
                resources.getSharedBytes(), chip.name,
                chip.sharedBytesPerBlock);
  // No schedule holds less than the leanest, in a thread with more registers.
  int64_t limit = resources.planRegisters(c).consumer;
  bool isLeanest = c.tile.row == 16 * warps &&
                   c.tile.column <= (c.mma->isAsync() ? 32 : 16) &&
                   limit == kMaxRegistersPerThread;
  rules.require(resources.registers <= limit || (maySpill && isLeanest),
                "it needs {0} registers, and a thread has {1}",
                resources.registers, limit);
  rules.require(c.splitK == 1 || !policy.batchInvariant || p.sizes.isStatic(),
                "a split of dynamic sizes is not batch-invariant");
  int64_t bytes =
      c.getPartialBytes() + (c.repack == Repack::Both ? p.getRepackBytes() : 0);
  return rules.require(bytes <= policy.workspaceLimit,
                       "it needs {0} bytes of workspace, and the limit is {1}",
                       bytes, policy.workspaceLimit);
}

static void enumerateTiles(const Problem &p, const Policy &policy,
                           bool maySpill, Candidates &found) {
  Overrides pinned(p.op.getScheduleAttr());
  Schedule s{p.findMma()};
  s.tileK = p.paddedHeadSize;
  s.load = pinned.load.value_or(
      s.mma->readsShared() ? CopyKind::TMA : getThreadCopy(*p.target.chip));
  SmallVector<Roles> roles{Roles::Unified};
  SmallVector<int64_t> warps{1, 2, 4, 8}, keys{16, 32, 64, 128}, stages{1},
      splits{1};
  if (s.mma->isAsync()) {
    roles = {Roles::PingPong, Roles::Cooperative};
    warps = {4, 8, 12};
    keys = {32, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 256};
    stages = {4, 3, 2};
  }
  // The bits of a row follow from the tile and the split.
  if (!policy.batchInvariant)
    splits = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64};

  // The deepest pipeline that fits is the best.
  auto offerDeepest = [&](Config c) {
    for (int64_t depth : listChoices<int64_t>(pinned.stages, stages)) {
      c.stages = depth;
      c.blocksPerSM = planOccupancy(c);
      c.repack = pinned.repack.value_or(
          c.getPartialBytes() + p.getRepackBytes() <= policy.workspaceLimit
              ? Repack::Both
              : Repack::None);
      Rules rules;
      check(rules, c, policy, maySpill);
      if (found.accept(rules))
        return found.legal.push_back(c);
    }
  };
  auto choose = [](ArrayRef<int64_t> field, size_t index,
                   ArrayRef<int64_t> usual) {
    return llvm::to_vector(field.empty() ? usual : field.slice(index, 1));
  };
  for (int64_t count : choose(pinned.warps, 0, warps))
    for (int64_t rows : choose(pinned.tile, 0, {16 * count, 32 * count}))
      for (int64_t columns : choose(pinned.tile, 1, keys))
        for (Roles role : listChoices<Roles>(pinned.roles, roles))
          for (int64_t split : listChoices<int64_t>(pinned.splitK, splits)) {
            std::tie(s.warps, s.tile, s.roles, s.splitK) =
                std::tuple(Coord{count, 1}, Coord{rows, columns}, role, split);
            offerDeepest({p, s});
          }
}

void attention::enumerateSchedules(const Problem &p, const Policy &policy,
                                   Candidates &found) {
  enumerateTiles(p, policy, /*maySpill=*/false, found);
  // The widest heads may leave a thread too few registers for any tile.
  if (found.legal.empty())
    enumerateTiles(p, policy, /*maySpill=*/true, found);

  // Among equal times, the simplest kernel wins.
  llvm::sort(found.legal, [](const Schedule &a, const Schedule &b) {
    return std::tie(a.splitK, a.tile.row, a.tile.column, a.warps.row, a.roles) <
           std::tie(b.splitK, b.tile.row, b.tile.column, b.warps.row, b.roles);
  });
}
