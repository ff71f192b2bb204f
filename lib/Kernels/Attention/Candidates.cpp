//===- Candidates.cpp - Ranking an attention's schedules ------------------===//
//
// The model is made of the chips' nominal rates. Only how much of the softmax
// is hidden comes from timings, on Hopper.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/IR/Ranges.h"
#include "Kernels/Attention/Problem.h"
#include "Kernels/Gemm/Legality.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

/// What is planned for, where the choice must not depend on the batch.
static constexpr int64_t kUsualBatch = 32;

/// One block's cycles for a step of keys, while `blocks` share its SM.
static double predictStep(const AttentionSchedule &s, double blocks) {
  const AttentionProblem &p = *s.problem;
  // An SM makes 16 exponentials in a cycle, and moves 128 bytes of shared
  // memory and some 32 from L2. A step has a fixed part of barriers and
  // shuffles.
  constexpr double kPowers = 16, kShared = 128, kL2 = 32, kFixed = 150;
  auto scores = double(s.tile.row * s.tile.column);
  auto width = double(p.paddedHeadSize + p.paddedValueSize);
  double loads = 2 * width * double(s.tile.column);
  double quarters =
      std::min(1.0, blocks * double(s.warps) / kWarpsPerWarpgroup);
  double products = 2 * scores * width /
                    double(s.instruction->getFlopsPerCycle(p.target)) /
                    quarters;
  // Each group of warps reads the keys and values, and its own queries.
  double reads = (loads * double(s.warps) / double(s.instruction->getWarps()) +
                  double(s.getQueryTile().getBytes())) /
                 kShared;
  double softmax = scores / kPowers * (p.editsScores() ? 2 : 1) / quarters;
  double multiplying = std::max(products, reads);
  // One group of warps hides little of its own softmax, and several most.
  // Taking turns pays only for three.
  double groups = blocks * double(s.warps) / kWarpsPerWarpgroup;
  double hidden = groups <= 1                                ? 0.3
                  : s.roles == Roles::Cooperative            ? 0.8
                  : s.roles == Roles::PingPong && groups > 2 ? 0.9
                                                             : 0.75;
  double busy = multiplying + softmax - hidden * std::min(multiplying, softmax);
  // Sums are rescaled between one product and the next, so short steps lose.
  busy += double(s.tile.row * p.paddedValueSize) / (4 * kWarpSize) / quarters;
  // Without TMA, the same warps issue the copies.
  if (s.load != CopyKind::TMA)
    busy += 0.2 * loads / kL2;
  // Without a ring, a step waits for two loads from L2.
  double latency = s.stages > 1 ? 0 : 1200 / blocks;
  return blocks * (std::max({busy, loads / kL2, latency}) + kFixed / blocks);
}

static double predictSeconds(const AttentionSchedule &s,
                             AttentionProblem::Sizes sizes) {
  const AttentionProblem &p = *s.problem;
  const Card &card = p.target.card;
  constexpr double kTileCycles = 1500, kSecondKernel = 3e-6;
  double tiles = double(s.countTiles(sizes.queries)) * double(sizes.batch);
  auto resident = double(s.getResidentBlocks());
  auto parts = double(s.splitK);
  if (!p.isStatic())
    parts = std::clamp(std::floor(resident / tiles), 1.0, parts);
  auto countSteps = [&](double keys) {
    return std::ceil(std::ceil(keys / double(s.tile.column)) / parts);
  };
  double longest =
      countSteps(double(std::min(sizes.keys, p.window + s.tile.row)));
  // Whether a tile's last step hangs over key 0.
  bool ragged = sizes.keys % s.tile.column != 0 ||
                (p.corner && s.tile.row % s.tile.column != 0);
  double mean = longest;
  if (p.corner)
    mean = std::min(mean, (double(p.countScores(sizes.queries, sizes.keys)) /
                               double(sizes.queries) +
                           double(s.tile.row + ragged * s.tile.column) / 2) /
                              double(s.tile.column) / parts);
  double work = tiles * parts;
  double blocks = std::min(double(s.getBlocksPerSM()),
                           std::ceil(work / double(card.smCount)));
  double step = predictStep(s, blocks);
  // That step and the diagonal's take three instructions to mask each score.
  int64_t masked =
      ragged +
      (p.corner ? llvm::divideCeilSigned(s.tile.row, s.tile.column) : 0);
  double fixed = kTileCycles + blocks * 3 *
                                   double(masked * s.tile.row * s.tile.column) /
                                   (4 * kWarpSize * parts);
  double cycles = std::max(std::ceil(work / resident) * (mean * step + fixed),
                           longest * step + fixed);
  double bytes = 2 * double(sizes.batch) * double(p.headSize + p.valueSize) *
                 double(p.keyHeads * sizes.keys + p.heads * sizes.queries);
  double partBytes = parts > 1 ? 8 * parts * double(sizes.batch * p.valueSize) *
                                     double(p.heads * sizes.queries)
                               : 0;
  double computing = cycles / (1e6 * double(card.clockMHz));
  double moving = (bytes + partBytes) / (1e9 * double(card.memoryGBps));
  return std::max(computing, moving) + 0.1 * std::min(computing, moving) +
         (parts > 1 ? kSecondKernel : 0);
}

/// The most that copies of the operands with aligned rows can take.
static int64_t getRepackBytes(const AttentionProblem &p) {
  // A raised op must take every call that its source takes. Its copies replace
  // the source's scores, which no limit covers either.
  if (p.op.getPlainSoftmax())
    return 0;
  int64_t rows = multiplySizes(p.most.batch, p.heads * p.most.queries +
                                                 2 * p.keyHeads * p.most.keys);
  return std::min(
      multiplySizes(rows, 2 * int64_t(llvm::alignTo(
                                  std::max(p.headSize, p.valueSize), 64))),
      INT64_MAX / 4);
}

/// Whether no schedule of its instruction holds less in a thread that has more
/// registers.
static bool isLeanest(const AttentionSchedule &s) {
  return s.tile.row == 16 * s.warps &&
         s.tile.column <= (s.instruction->isAsync() ? 32 : 16) &&
         s.getRegisters().consumer == kMaxRegistersPerThread;
}

static std::optional<Rejection> check(const AttentionSchedule &s,
                                      const Policy &policy, bool maySpill) {
  const AttentionProblem &p = *s.problem;
  const Chip &chip = *p.target.chip;
  Rules rules(0);
  if (s.instruction->isAsync()) {
    rules.require(
        s.warps % kWarpsPerWarpgroup == 0 && s.warps <= 12 &&
            s.tile.row == 16 * s.warps,
        "wgmma takes 64, 128 or 192 queries, with a warp for each 16");
    rules.require(
        s.roles != Roles::Unified && s.load == CopyKind::TMA && s.stages <= 8 &&
            (s.roles != Roles::PingPong || s.warps > kWarpsPerWarpgroup),
        "wgmma loads up to 8 stages by TMA, for cooperative warps "
        "or for several warpgroups in ping_pong");
  } else {
    rules.require(llvm::isPowerOf2_64(s.warps) && s.warps <= 8 &&
                      s.tile.row % (16 * s.warps) == 0,
                  "1, 2, 4 or 8 warps take a multiple of 16 queries each");
    rules.require(
        s.roles == Roles::Unified && s.stages == 1 &&
            (s.load == CopyKind::Plain ||
             (s.load == CopyKind::Async && chip.has(Feature::AsyncCopy))),
        "without wgmma, unified warps copy into 1 stage: plainly, "
        "or by cp.async where the chip has it");
  }
  if (!rules.require(s.tile.column % 16 == 0 && s.tile.column <= 256,
                     "a step takes a multiple of 16 keys, up to 256"))
    return rules.broken;
  rules.require(s.getSharedBytes() <= chip.sharedBytesPerBlock,
                "it needs {0} bytes of shared memory, and {1} has {2}",
                s.getSharedBytes(), chip.name, chip.sharedBytesPerBlock);
  int64_t needed = s.getNeededRegisters(), given = s.getRegisters().consumer;
  rules.require(needed <= given || (maySpill && isLeanest(s)),
                "it needs {0} registers, and a thread has {1}", needed, given);
  rules.require(s.splitK == 1 || !policy.batchInvariant || p.isStatic(),
                "a split of dynamic sizes is not batch-invariant");
  int64_t bytes = s.getSplitBytes() + (s.repacks ? getRepackBytes(p) : 0);
  rules.require(bytes <= policy.workspaceLimit,
                "it needs {0} bytes of workspace, and the limit is {1}", bytes,
                policy.workspaceLimit);
  return rules.broken;
}

template <typename T>
static SmallVector<T> listChoices(std::optional<T> pinned, ArrayRef<T> others) {
  return pinned ? SmallVector<T>{*pinned} : SmallVector<T>(others);
}

/// Calls `visit` with each tile and count of warps that is worth a look.
static void forEachTile(const Pins &pins, bool hasRoles,
                        function_ref<void(Coord, int64_t)> visit) {
  auto pin = [](ArrayRef<int64_t> list, size_t index) {
    return list.empty() ? std::nullopt : std::optional(list[index]);
  };
  SmallVector<int64_t> counts{1, 2, 4, 8}, steps{16, 32, 64, 128};
  if (hasRoles) {
    counts = {4, 8, 12};
    steps = {32, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 256};
  }
  for (int64_t warps : listChoices<int64_t>(pin(pins.warps, 0), counts))
    for (int64_t rows :
         listChoices<int64_t>(pin(pins.tile, 0), {16 * warps, 32 * warps}))
      for (int64_t keys : listChoices<int64_t>(pin(pins.tile, 1), steps))
        visit({rows, keys}, warps);
}

FailureOr<SmallVector<RankedAttention>>
tensorcore::rankSchedules(const AttentionProblem &p, const Policy &policy) {
  AttentionOp op = p.op;
  const Chip &chip = *p.target.chip;
  Pins pins(op.getScheduleAttr());
  if (!pins.cluster.empty() || !pins.swizzles.empty() || pins.raster ||
      pins.swap || pins.streamK || pins.store || pins.repack == Repack::A ||
      pins.repack == Repack::B || (!pins.warps.empty() && pins.warps[1] != 1))
    return emitError(op.getLoc(),
                     "an attention's schedule has only instruction, tile, "
                     "warps = [N, 1], roles, "
                     "stages, split_k, load, and a repack of both or none");
  if (!pins.tile.empty() && pins.tile[2] != p.paddedHeadSize)
    return emitError(
               op.getLoc(),
               "the last of an attention's tile is its padded head size, ")
           << p.paddedHeadSize;
  const Mma *mma = p.findInstruction();
  if (!mma)
    return emitError(op.getLoc())
           << chip.name << " has no " << stringifyEnum(*pins.instruction)
           << " for " << p.element;

  bool hasRoles = mma->isAsync();
  SmallVector<Roles> roles{Roles::Unified};
  SmallVector<int64_t> stages{1}, splits{1};
  if (hasRoles) {
    roles = {Roles::PingPong, Roles::Cooperative};
    stages = {4, 3, 2};
  }
  // The bits of a row follow from the tile and the split.
  SmallVector<AttentionProblem::Sizes> samples = p.sample();
  if (policy.batchInvariant)
    for (AttentionProblem::Sizes &sizes : samples)
      sizes.batch = kUsualBatch;
  else
    splits = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64};
  CopyKind load =
      pins.load.value_or(hasRoles                       ? CopyKind::TMA
                         : chip.has(Feature::AsyncCopy) ? CopyKind::Async
                                                        : CopyKind::Plain);

  SmallVector<RankedAttention> ranked;
  Rejection furthest{0, ""};
  auto consider = [&](AttentionSchedule s, bool maySpill) {
    s.repacks = pins.repack ? pins.repack == Repack::Both
                            : s.getSplitBytes() + getRepackBytes(p) <=
                                  policy.workspaceLimit;
    if (std::optional<Rejection> rejection = check(s, policy, maySpill)) {
      if (furthest.reason.empty() || rejection->progress > furthest.progress)
        furthest = *rejection;
      return false;
    }
    double product = 1;
    for (AttentionProblem::Sizes sizes : samples)
      product *= predictSeconds(s, sizes);
    ranked.push_back({s, std::pow(product, 1 / double(samples.size()))});
    return true;
  };
  // The widest heads may leave a thread too few registers for any tile.
  for (bool maySpill : {false, true}) {
    if (!ranked.empty())
      break;
    forEachTile(pins, hasRoles, [&](Coord tile, int64_t warps) {
      for (Roles role : listChoices<Roles>(pins.roles, roles))
        for (int64_t split : listChoices<int64_t>(pins.splitK, splits))
          // The deepest ring that fits is the best.
          for (int64_t depth : listChoices<int64_t>(pins.stages, stages))
            if (consider(
                    {&p, mma, tile, warps, role, depth, split, load, false},
                    maySpill))
              break;
    });
  }
  if (ranked.empty())
    return emitError(op.getLoc(), "no schedule fits: ") << furthest.reason;
  auto getKey = [](const RankedAttention &each) {
    const AttentionSchedule &s = each.schedule;
    return std::tuple(each.seconds, s.splitK, s.tile.row, s.tile.column,
                      s.warps, s.roles);
  };
  llvm::sort(ranked, [&](auto &a, auto &b) { return getKey(a) < getKey(b); });
  // A split that no sample uses changes nothing but the code's size.
  ranked.erase(
      llvm::unique(ranked,
                   [](const RankedAttention &a, const RankedAttention &b) {
                     return a.seconds == b.seconds;
                   }),
      ranked.end());
  return ranked;
}
