//===- CostModel.cpp - Predicted times of an attention's gradient ---------===//

#include "Builder/Types.h"
#include "Kernels/AttentionGrad/Config.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;

namespace {
/// The work tiles of one call.
struct Work {
  /// The rows of all the sequences together.
  double queries, keys;
  double tiles = 0;
  /// The steps of an average work tile and of the longest, and the most work
  /// tiles that add to one sum.
  double mean = 0, longest = 0, chain = 0;
};
} // namespace

static Work countWork(const Config &s, Sizes sizes) {
  const Problem &p = s.problem;
  auto batch = double(sizes.batch), queries = double(sizes.m),
       keys = double(sizes.n);
  Work work{batch * queries, batch * keys};
  if (p.op.getKeyOffsets()) {
    work.keys = keys;
    keys = std::ceil(keys / batch);
  }
  if (p.op.getQueryOffsets()) {
    SizeRange rows = getRange({p.op.getQuery(), 2});
    work.queries = std::clamp(
        std::max(queries, p.op.getMaxQueries()
                              ? attention::kFilledShare * work.queries
                              : 0),
        double(rows.min), double(rows.max));
    queries = std::ceil(work.queries / batch);
  }
  auto rows = double(s.tile.row), columns = double(s.tile.column);
  double rowTiles = std::ceil(queries / rows),
         keyTiles = std::ceil(keys / columns);
  work.tiles = batch * keyTiles * double(p.keyHeads * s.splitK);
  work.chain = std::min(keyTiles, 1 + double(p.window) / columns);

  // The tiles on the edges of a mask are partly hidden.
  double edges =
      p.corner ? (rows + columns) / rows / (p.window < kMaxSide ? 1 : 2) : 0;
  work.mean =
      !p.corner
          ? rowTiles
          : std::min(rowTiles,
                     double(p.countScores(int64_t(queries), int64_t(keys))) /
                             (rows * columns * keyTiles) +
                         edges);
  work.longest = std::min(rowTiles, double(p.window) / rows + edges);
  if (s.classify)
    work.mean *= p.listsEachHead() ? attention::kVisibleShareOfBias
                                   : attention::kVisibleShare;
  for (double *steps : {&work.mean, &work.longest})
    *steps *= double(s.getGroup()) / double(s.splitK);
  return work;
}

/// The bytes of shared memory that one step reads and writes.
static double countSharedBytes(const Config &s) {
  // Each issuer of MMAs reads its own part of both operands.
  auto read = [&](const Schedule &gemm, int64_t columns, int64_t depth,
                  bool readsA) {
    int64_t issuers = gemm.warps.row / s.mma->getWarps();
    if (s.mma->isAsync())
      issuers = gemm.tile.row / s.mma->m;
    return double(
        2 * depth *
        (readsA * gemm.tile.row * gemm.warps.column + columns * issuers));
  };
  const Problem &p = s.problem;
  int64_t written = s.countWeightsTiles() * s.getWeightsTile().getBytes() +
                    2 * s.getSumsTile().getBytes();
  for (const Stream &stream : ArrayRef(s.streams).drop_front(Q))
    written += stream.tile.getBytes();
  double bytes = double(written) +
                 read(s.getKeyGemm(), s.tile.row,
                      p.paddedHeadSize + p.paddedValueSize, /*readsA=*/true) +
                 read(s.getQueryGemm(), s.tile.row, s.tile.column,
                      /*readsA=*/true);
  for (Input input : {Q, DO})
    bytes += read(s.getKeyGemm(), s.getChannels(input), s.tile.row,
                  s.warps.column > 1);
  return bytes;
}

/// The cycles of a step, in one of the `blocks` that share an SM.
static double predictStep(const Config &s, const Constants &c, double blocks) {
  const Problem &p = s.problem;
  auto scores = double(s.tile.row * s.tile.column);
  double groups = blocks * double(s.getTileWarps()) / kWarpsPerWarpgroup;
  double mmas = 2 * scores *
                double(p.paddedHeadSize + p.paddedValueSize + s.getChannels(Q) +
                       s.getChannels(DO) + s.getQueryGemm().tile.row) /
                double(s.mma->getFlopsPerCycle(p.target));
  double busy = std::max(mmas, countSharedBytes(s) / c.attentionGradSharedRate);
  if (!s.mma->isAsync())
    busy *= (std::ceil(groups) + c.attentionGradStall) / groups;

  // A classified mask that all heads share is read only at its edge.
  bool edits = s.classify ? p.listsEachHead() : p.editsScores || p.mask;
  bool isUnstaged = !s.inputStages && p.mask &&
                    p.mask->follows(Attention::Query) &&
                    !p.mask->inputs.empty();
  busy +=
      scores / c.attentionGradScoreRate *
      (1 +
       edits * (c.attentionGradEdit + isUnstaged * c.attentionGradUnstaged) +
       bool(p.op.getDropout()) * c.attentionGradDropout);
  return blocks * busy + c.attentionGradStep +
         (s.stages == 1) * c.attentionGradLatency;
}

static double predictSeconds(const Config &s, const Constants &c, Sizes sizes) {
  const Problem &p = s.problem;
  const Card &card = p.target.card;
  Work work = countWork(s, sizes);
  double step =
      predictStep(s, c,
                  std::min(double(s.blocksPerSM),
                           std::ceil(work.tiles / double(card.smCount))));
  double rest =
      c.attentionGradWorkTile + (s.keyStages == 1) * c.attentionGradLatency;
  double mean = work.mean * step + rest, longest = work.longest * step + rest;
  double waves = work.tiles / double(s.getResidentBlocks());
  // Uneven work tiles end with the shortest, and so leave no partial wave.
  double cycles =
      std::max(longest, (p.corner ? waves : std::ceil(waves)) * mean) +
      work.chain / std::max(1.0, waves) * c.attentionGradTurn;

  // The small kernels read dO and O, the sums of dQ, and any partials.
  double bytes =
      work.queries * double(p.heads * (4 * p.valueSize + 2 * p.headSize +
                                       4 * s.getQueryGemm().tile.row));
  if (s.splitK > 1)
    bytes += 8 * work.keys *
             double(s.splitK * p.keyHeads * (p.headSize + p.valueSize));
  int64_t helpers = 3 + (s.splitK > 1) * 2 + s.classify * 3;
  return cycles / (1e6 * double(card.clockMHz)) +
         bytes / (1e9 * double(card.memoryGBps)) +
         double(helpers) * c.attentionGradHelper / 1e6;
}

CostModel attention_grad::getCostModel(const Problem &problem,
                                       const Policy &policy) {
  return [&problem, batchInvariant = policy.batchInvariant,
          constants = Constants{&policy.calibration}](const Schedule &schedule,
                                                      ArrayRef<Sizes> calls) {
    Config config(problem, schedule);
    return llvm::map_to_vector(calls, [&](Sizes sizes) {
      if (batchInvariant)
        sizes.batch = attention::kUsualBatch;
      // The bits of a packed sequence must not depend on the others' lengths.
      if (batchInvariant &&
          (problem.op.getQueryOffsets() || problem.op.getKeyOffsets()))
        return Prediction{predictStep(config, constants, 1) /
                          double(schedule.tile.row * schedule.tile.column) /
                          1e3};
      return Prediction{predictSeconds(config, constants, sizes)};
    });
  };
}
