//===- CostModel.cpp - Predicted times of an attention --------------------===//
//
// The model is made of the chips' nominal rates, and of constants that are
// fitted to timings on Hopper. Lengths and masks are known only on the device,
// so it assumes typical ones.
//
//===----------------------------------------------------------------------===//

#include "Builder/Types.h"
#include "Kernels/Attention/Config.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

namespace {
/// The work tiles of one call, before any split.
struct Work {
  double queries, keys, tiles;
  /// The k-tiles of an average work tile and of the longest, and those of each
  /// in which the positions hide keys.
  double mean = 0, longest = 0, edges = 0;
};

/// The cycles of one block, for a k-tile and for the rest of a work tile.
struct Pace {
  double kTile, workTile;
};

/// The cycles until the last block ends, and those that an average one is busy.
struct Span {
  double all, busy;
};
} // namespace

/// Counts the k-tiles of some evenly spaced tiles of queries.
static void countKTiles(const Config &s, int64_t queries, int64_t keys,
                        Work &work) {
  constexpr int64_t kSamples = 16;
  const Problem &p = s.problem;
  int64_t width = s.tile.column,
          rows = std::max<int64_t>(1, s.getClusterRows() / p.packedHeads);
  int64_t tiles = p.corner ? llvm::divideCeilSigned(queries, rows) : 1,
          samples = std::clamp<int64_t>(tiles, 1, kSamples);
  auto findEnd = [&](int64_t query, int64_t window) {
    int64_t after = !p.corner ? keys
                    : p.corner == Corner::UpperLeft
                        ? query + 1
                        : query + 1 + keys - queries;
    return std::clamp<int64_t>(after - window, 0, keys);
  };
  for (int64_t sample : llvm::seq(samples)) {
    int64_t first =
                sample * (tiles - 1) / std::max<int64_t>(1, samples - 1) * rows,
            last = std::min(first + rows, queries) - 1;
    int64_t all = std::max<int64_t>(
                1, llvm::divideCeilSigned(findEnd(last, 0), width) -
                       findEnd(first, p.window) / width),
            whole = findEnd(first, 0) / width -
                    llvm::divideCeilSigned(findEnd(last, p.window), width);
    work.mean += double(all) / double(samples);
    work.longest = std::max(work.longest, double(all));
    work.edges += double(all - std::max<int64_t>(whole, 0)) / double(samples);
  }
}

static Work countWork(const Config &s, Sizes sizes) {
  const Problem &p = s.problem;
  auto batch = double(sizes.batch);
  Work work{batch * double(sizes.m), batch * double(sizes.n),
            batch * double(s.countTiles(sizes.m))};
  if (p.op.getQueryOffsets()) {
    SizeRange rows = getRange({p.op.getQuery(), 2});
    work.queries = std::clamp(
        std::max(double(sizes.m) + batch - 1,
                 p.op.getMaxQueries() ? kFilledShare * work.queries : 0),
        double(rows.min), double(rows.max));
    work.tiles = double(s.countTiles(int64_t(work.queries))) +
                 (batch - 1) * double(p.getHeadGroups());
  }
  int64_t keys = sizes.n;
  if (p.op.getKeyOffsets()) {
    work.keys = double(keys);
    keys = int64_t(std::ceil(work.keys / std::max(1.0, kFilledShare * batch)));
  } else if (p.isRagged()) {
    work.keys *= kFilledShare;
  }

  countKTiles(s, sizes.m, keys, work);
  if (p.isRagged())
    work.mean = kFilledShare * work.mean + (1 - kFilledShare) / 2;
  if (s.classify)
    work.mean *= p.listsEachHead() ? kVisibleShareOfBias : kVisibleShare;
  return work;
}

/// The share of the softmax and the MMAs, whichever is less, that the other
/// hides.
static double getHiddenShare(const Config &s, const Constants &c,
                             double groups) {
  // At these sizes the exponentials take as long as the MMAs, and two
  // warpgroups that take turns wait for each other.
  bool isNarrow = s.problem.paddedHeadSize + s.problem.paddedValueSize <= 128;
  return groups <= 1                     ? c.attentionLoneShare
         : s.roles == Roles::Cooperative ? c.attentionCooperativeShare
         : s.roles != Roles::PingPong    ? c.attentionHiddenShare
         : groups > 2                    ? c.attentionPingPongShare
         : isNarrow                      ? c.attentionNarrowPairShare
                                         : c.attentionPairShare;
}

/// The pace of one of the `blocks` that share an SM.
static Pace predictPace(const Config &s, const Constants &c, const Work &work,
                        double blocks) {
  const Problem &p = s.problem;
  auto warps = double(s.getTileWarps()), columns = double(s.warps.column),
       keys = double(s.tile.column);
  double scores = double(s.tile.row) * keys * columns;
  auto width = double(p.paddedHeadSize + s.getWarpChannels());
  // The busiest quarter of the SM sets the pace. Unless its MMAs are
  // asynchronous, a warp stalls, and only other warps fill the gaps.
  double groups = blocks * warps / kWarpsPerWarpgroup;
  double quarters =
      groups / (std::ceil(groups) + !s.mma->isAsync() * c.attentionStall);
  double mmas =
      2 * scores * width / double(s.mma->getFlopsPerCycle(p.target)) / quarters;
  // Each issuer of MMAs reads the keys and values, and its own queries.
  double operands = keys * width * warps / double(s.mma->getWarps());
  double reads =
      (2 * operands + columns * double(s.streams[Q].tile.getBytes())) /
      c.attentionSharedRate;
  double multiplying = std::max(mmas, reads);

  // A classified mask that all heads share is read only at its edge.
  bool edits = s.classify ? p.listsEachHead() : p.editsScores || p.mask;
  double exponentials = scores / c.attentionExpRate / quarters;
  double softmax = exponentials * (1 + edits * c.attentionEdit) +
                   c.attentionRow * double(s.tile.row) * columns / quarters;
  if (p.stored != p.element)
    multiplying += operands / c.attentionConvertRate / quarters;
  double hidden = getHiddenShare(s, c, groups) * std::min(multiplying, softmax);

  double bytes = double(s.streams[K].tile.getBytes() +
                        !s.sharesKeys * s.streams[V].tile.getBytes());
  if (s.getClusterSize() > 1)
    bytes *= 1 - c.attentionMulticastShare / 2;
  for (const Stream &input : ArrayRef(s.streams).drop_front(Staged))
    bytes += edits * double(input.tile.getBytes());
  double loading = bytes / c.attentionL2Rate;
  double busy = multiplying + softmax - hidden +
                loading * (s.load == CopyKind::TMA ? c.attentionTmaShare
                                                   : c.attentionCopyShare);
  if (edits && !s.inputStages && !p.stagedInputs.empty())
    busy += c.attentionLatency / blocks;
  // TMA is slow on rows that end inside a sector of L2.
  constexpr int64_t kSectorBytes = 32;
  if (s.load == CopyKind::TMA &&
      p.headSize * getByteWidth(p.stored) % kSectorBytes)
    loading += c.attentionOddRow * keys / double(s.getClusterSize());
  if (s.load == CopyKind::TMA && p.pageSize)
    loading += c.attentionBand * keys / double(s.getBandKeys());

  // The loads of all stages but one are in flight. A lone stage alternates
  // between the keys and the values.
  double latency = c.attentionLatency / std::max(0.5, double(s.stages - 1));
  double kTile = blocks * std::max(busy, loading) + c.attentionKTile;
  kTile = s.isWarpSpecialized() ? std::max(kTile, latency)
                                : std::sqrt(kTile * kTile + latency * latency);

  // The first softmax has no MMAs of its own tile to hide behind.
  double rest = softmax * c.attentionOpening +
                work.edges * exponentials * c.attentionEdge +
                double(s.tile.row * p.paddedValueSize) / c.attentionStoreRate;
  return {kTile, blocks * rest + c.attentionWorkTile +
                     (s.isWarpSpecialized() && s.queryStages > 1
                          ? 0
                          : c.attentionQueryWait) +
                     (s.getClusterSize() > 1) * c.attentionCluster};
}

/// `splits` counts the parts that each tile is cut into.
static Span predictSpan(const Config &s, const Constants &c, const Work &work,
                        double splits) {
  double tiles = work.tiles * splits,
         launched = s.streamK ? double(s.streamK) : tiles;
  double waves = tiles / std::min(double(s.getResidentBlocks()),
                                  s.streamK ? launched : HUGE_VAL);
  double blocks =
      std::min(double(s.blocksPerSM),
               std::ceil(launched / double(s.problem.target.card.smCount)));
  Pace pace = predictPace(s, c, work, blocks);
  double mean = work.mean / splits * pace.kTile + pace.workTile;
  if (s.streamK)
    return {waves * mean + pace.kTile / 2 + pace.workTile, waves * mean};

  // Uneven tiles are dealt so that they nearly even out, unless only the device
  // knows which are long.
  double longest =
      std::ceil(work.longest / splits) * pace.kTile + pace.workTile;
  double tail = s.problem.isRagged()
                    ? c.attentionRagged * std::sqrt(waves) * longest
                : work.mean < work.longest ? c.attentionTailShare * mean
                                           : longest;
  return {std::clamp(waves * mean + tail, longest, std::ceil(waves) * longest),
          waves * mean};
}

/// The seconds of the kernels that classify, plan and combine.
static double predictHelpers(const Config &s, const Constants &c,
                             const Work &work, Sizes sizes, double splits) {
  const Problem &p = s.problem;
  double micros = s.isPlanned() * c.attentionPlan, bytes = 0;
  if (double slots = s.streamK    ? double(s.streamK) +
                                        std::min(work.tiles, double(s.streamK))
                     : splits > 1 ? work.tiles * splits
                                  : 0) {
    // A tile's partials are added one after another.
    double parts = slots / work.tiles;
    int64_t rows = std::min(s.tile.row, sizes.m * p.packedHeads);
    double rounds =
        std::ceil(parts / kPartsAtOnce) *
        double(llvm::divideCeilSigned(
            rows * p.valueSize, kChannels * kWarpSize * s.getTileWarps()));
    micros += s.addsPartials()
                  ? c.attentionArrival + c.attentionRound * rounds
                  : c.attentionCombine + c.attentionPartial * parts;
    bytes += 2 * slots * double(4 * s.getSlotRows() * p.paddedValueSize);
  }
  if (s.classify) {
    auto count = [&](Attention::Loop loop, int64_t size) {
      return p.mask->follows(loop) ? double(size) : 1;
    };
    micros += c.attentionClassify;
    bytes += 2 * count(Attention::Batch, sizes.batch) *
             count(Attention::Head, p.heads) *
             count(Attention::Query, sizes.m) * double(sizes.n);
  }
  return micros / 1e6 + bytes / (1e9 * double(p.target.card.memoryGBps));
}

static double predictSeconds(const Config &s, const Constants &c, Sizes sizes) {
  const Problem &p = s.problem;
  const Card &card = p.target.card;
  Work work = countWork(s, sizes);
  auto splits = double(s.splitK);
  if (!p.sizes.isStatic())
    splits = std::clamp(std::floor(double(s.getResidentBlocks()) / work.tiles),
                        1.0, splits);
  Span span = predictSpan(s, c, work, splits);
  double hertz = 1e6 * double(card.clockMHz), computing = span.all / hertz;

  auto keyBytes = double(getByteWidth(p.stored) *
                         (p.headSize + !s.sharesKeys * p.valueSize));
  double cache = work.keys * double(p.keyHeads) * keyBytes;
  // Under `stream_k` the blocks are far apart, so each reads its keys again,
  // unless L2 holds those of all.
  if (s.streamK) {
    double inUse = cache * std::min(1.0, double(s.streamK) /
                                             double(sizes.batch * p.keyHeads));
    double missing = std::max(0.0, 1 - 1024 * double(card.l2KiB) / inUse);
    cache = std::max(cache, c.attentionMissShare * missing * work.tiles *
                                work.mean * double(s.tile.column) * keyBytes);
  }
  double bytes =
      cache + work.queries * double(p.heads * getByteWidth(p.element) *
                                    (p.headSize + p.valueSize));
  if (s.load != CopyKind::TMA)
    bytes /= c.attentionBandwidthShare;
  // The blocks that end last cannot keep the memory busy.
  double moving = bytes / (1e9 * double(card.memoryGBps)) +
                  c.attentionIdleShare * (span.all - span.busy) / hertz;
  return std::max(computing, moving) +
         c.attentionExposedShare * std::min(computing, moving) +
         predictHelpers(s, c, work, sizes, splits);
}

CostModel attention::getCostModel(const Problem &problem,
                                  const Policy &policy) {
  return [&problem, batchInvariant = policy.batchInvariant,
          constants = Constants{&policy.calibration}](const Schedule &schedule,
                                                      ArrayRef<Sizes> calls) {
    Config config(problem, schedule);
    return llvm::map_to_vector(calls, [&](Sizes sizes) {
      if (batchInvariant)
        sizes.batch = kUsualBatch;
      return Prediction{predictSeconds(config, constants, sizes)};
    });
  };
}
