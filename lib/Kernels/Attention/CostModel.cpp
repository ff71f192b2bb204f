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
  auto warps = double(s.getTileWarps());
  auto scores = double(s.tile.row * s.tile.column);
  auto width = double(p.paddedHeadSize + p.paddedValueSize);
  auto loads =
      double(s.streams[K].tile.getBytes() + s.streams[V].tile.getBytes());
  double groups = blocks * warps / kWarpsPerWarpgroup,
         quarters = std::min(1.0, groups);
  double mmas =
      2 * scores * width / double(s.mma->getFlopsPerCycle(p.target)) / quarters;
  // Each issuer of MMAs reads the keys and values, and its own queries.
  double reads = (loads * warps / double(s.mma->getWarps()) +
                  double(s.streams[Q].tile.getBytes())) /
                 c.attentionSharedRate;
  double softmax =
      scores / c.attentionExpRate * (p.editsScores ? 2 : 1) / quarters;
  double multiplying = std::max(mmas, reads);
  // One warpgroup hides little of its own softmax, and several hide most of it.
  // Ping-pong pays only for three.
  double hidden = groups <= 1                     ? c.attentionLoneShare
                  : s.roles == Roles::Cooperative ? c.attentionCooperativeShare
                  : s.roles == Roles::PingPong && groups > 2
                      ? c.attentionPingPongShare
                      : c.attentionHiddenShare;
  double busy = multiplying + softmax - hidden * std::min(multiplying, softmax);
  // The output accumulator is rescaled in every k-tile, so short ones lose.
  busy += double(s.tile.row * p.paddedValueSize) / (4 * kWarpSize) / quarters;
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

  // `longest` and `mean` count the k-tiles of a work tile.
  double longest =
      std::ceil(std::ceil(double(std::min(keys, p.window + s.tile.row)) /
                          double(s.tile.column)) /
                splits);
  bool hangsOver = keys % s.tile.column != 0 ||
                   (p.corner && s.tile.row % s.tile.column != 0);
  double mean = longest;
  if (p.corner)
    mean =
        std::min(mean, (double(p.countScores(queries, keys)) / double(queries) +
                        double(s.tile.row + hangsOver * s.tile.column) / 2) /
                           double(s.tile.column) / splits);

  double work = tiles * splits;
  double blocks =
      std::min(double(s.blocksPerSM), std::ceil(work / double(card.smCount)));
  double kTile = predictKTile(s, c, blocks);
  // A k-tile that hangs over key 0 or crosses the diagonal takes three
  // instructions to mask each score.
  int64_t masked =
      hangsOver +
      (p.corner ? llvm::divideCeilSigned(s.tile.row, s.tile.column) : 0);
  double fixed = c.attentionWorkTile +
                 blocks * 3 * double(masked * s.tile.row * s.tile.column) /
                     (4 * kWarpSize * splits);
  double cycles = std::max(std::ceil(work / resident) * (mean * kTile + fixed),
                           longest * kTile + fixed);

  double bytes = 2 * double(sizes.batch) * double(p.headSize + p.valueSize) *
                 double(p.keyHeads * keys + p.heads * queries);
  double partials = splits > 1
                        ? 8 * splits * double(sizes.batch * p.valueSize) *
                              double(p.heads * queries)
                        : 0;
  double computing = cycles / (1e6 * double(card.clockMHz));
  double moving = (bytes + partials) / (1e9 * double(card.memoryGBps));
  return std::max(computing, moving) +
         c.attentionExposedShare * std::min(computing, moving) +
         (splits > 1 ? c.attentionCombine / 1e6 : 0);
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
