//===- CostModel.cpp - Predicted times of an attention --------------------===//
//
// The model is made of the chips' nominal rates. Only how much of the softmax
// is hidden comes from timings, on Hopper.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Attention/Config.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// One block's cycles for a k-tile of keys, while `blocks` share its SM.
static double predictKTile(const Config &s, const Constants &c, double blocks) {
  const Problem &p = s.problem;
  auto warps = double(s.getTileWarps()), columns = double(s.warps.column);
  double scores = double(s.tile.row * s.tile.column) * columns;
  auto width = double(p.paddedHeadSize + s.getWarpChannels());
  auto loads = double(s.streams[K].tile.getBytes() +
                      !s.sharesKeys * s.streams[V].tile.getBytes());
  double groups = blocks * warps / kWarpsPerWarpgroup,
         quarters = std::min(1.0, groups);
  double mmas =
      2 * scores * width / double(s.mma->getFlopsPerCycle(p.target)) / quarters;
  // Each issuer of MMAs reads the keys and values, and its own queries.
  double reads =
      (2 * double(s.tile.column) * width * warps / double(s.mma->getWarps()) +
       columns * double(s.streams[Q].tile.getBytes())) /
      c.attentionSharedRate;
  double softmax = scores / c.attentionExpRate *
                   (p.editsScores && !s.classify ? 1.5 : 1) / quarters;
  double multiplying = std::max(mmas, reads);
  double hidden = groups <= 1                     ? c.attentionLoneShare
                  : s.roles == Roles::Cooperative ? c.attentionCooperativeShare
                  : s.roles == Roles::PingPong && groups > 2
                      ? c.attentionPingPongShare
                      : c.attentionHiddenShare;
  double busy = multiplying + softmax - hidden * std::min(multiplying, softmax);
  if (s.load != CopyKind::TMA)
    busy += c.attentionCopyShare * loads / c.attentionL2Rate;
  double latency = s.stages > 1 ? 0 : c.attentionLatency / blocks;
  return blocks * (std::max({busy, loads / c.attentionL2Rate, latency}) +
                   c.attentionKTile / blocks);
}

static double predictSeconds(const Config &s, const Constants &c, Sizes sizes) {
  const Problem &p = s.problem;
  const Card &card = p.target.card;
  int64_t queries = sizes.m, keys = sizes.n;
  double tiles = double(s.countTiles(queries)) * double(sizes.batch);
  auto resident = double(s.getResidentBlocks()), splits = double(s.splitK);
  if (!p.sizes.isStatic())
    splits = std::clamp(std::floor(resident / tiles), 1.0, splits);
  double longest =
      std::ceil(std::ceil(double(std::min(keys, p.window + s.tile.row)) /
                          double(s.tile.column)) /
                splits);
  double mean = longest;
  if (p.corner)
    mean =
        std::min(mean, (double(p.countScores(queries, keys)) / double(queries) +
                        double(s.tile.row + s.tile.column) / 2) /
                           double(s.tile.column) / splits);
  if (p.isRagged() || s.classify)
    mean *= 0.6;
  double work = tiles * splits;
  double blocks =
      std::min(double(s.blocksPerSM), std::ceil(work / double(card.smCount)));
  double kTile = predictKTile(s, c, s.streamK ? s.blocksPerSM : blocks);
  double fixed = c.attentionWorkTile;
  double cycles = std::max(std::ceil(work / resident) * (mean * kTile + fixed),
                           longest * kTile + fixed);
  if (s.streamK)
    cycles = work / resident * (mean * kTile + fixed) + 2 * fixed;
  double bytes = 2 * double(sizes.batch) * double(p.headSize + p.valueSize) *
                 double(p.keyHeads * keys + p.heads * queries);
  double computing = cycles / (1e6 * double(card.clockMHz));
  double moving = bytes / (1e9 * double(card.memoryGBps));
  return std::max(computing, moving) +
         c.attentionExposedShare * std::min(computing, moving) +
         ((splits > 1) + 2 * (s.streamK > 0) + s.classify) *
             c.attentionCombine / 1e6;
}

CostModel attention::getCostModel(const Problem &problem,
                                  const Policy &policy) {
  // A choice that must not depend on the batch assumes this batch size.
  constexpr int64_t kUsualBatch = 32;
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
