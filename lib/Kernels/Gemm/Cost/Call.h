//===- Call.h - One call, as the cost model sees it -----------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_COST_CALL_H
#define TENSORCORE_KERNELS_GEMM_COST_CALL_H

#include "Kernels/Gemm/Config.h"
#include "Kernels/Gemm/Cost/Constants.h"

namespace mlir::tensorcore::gemm {

struct Limit {
  double cycles;
  StringRef name;

  bool operator<(const Limit &other) const { return cycles < other.cycles; }
};

/// A maximum in which limits that are close add up a little, as they do in the
/// hardware. The result is their p-norm, where p is `order`.
Limit combineLimits(ArrayRef<Limit> limits, double order);

/// The time of the busiest block, if neither memory nor power limits it.
struct BlockTime {
  /// The time until the block's last MMA, and the time from there to its end.
  Limit mainloop;
  double tail;
};

/// One call, as the schedule orients it and deals it to blocks. All times are
/// in cycles.
struct Call {
  /// The operations of one k-tile of one block.
  double countFlops() const;

  /// The instructions that one warp's prologue takes in a k-tile.
  double countPrologue() const;

  /// The time that L2 takes over one k-tile's loads, while every block loads.
  double predictFetches() const;

  /// The time that L2 takes over one tile's writes, while every block writes.
  double predictWrites() const;

  /// The time that a warp's instructions add for a tile with misaligned rows.
  double predictMisalignedStore() const;

  /// The time that a fused epilogue adds to one tile of a consumer.
  double predictEpilogue() const;

  /// The time to write a tile of split-K partials.
  double predictPartialStore() const;

  /// The sustained rate of the card's memory, in bytes a cycle.
  double getMemoryRate() const;

  /// Whether the first weights load while the prior kernel ends.
  bool loadsEarly() const {
    return problem.isChained && s.streamsWeights() && s.isWarpSpecialized();
  }

  /// The time in which a block recomputes its rows.
  double predictRecomputed() const;

  const Config &s;
  const Constants &c;
  Sizes sizes;
  /// Whether an SM has room for more blocks than the schedule plans, so that
  /// those of the next kernel start early, and may land unevenly.
  bool fitsTwice;
  const Problem &problem = s.problem;
  const Card &card = problem.target.card;
  double sms = double(card.smCount);
  /// The tiles in all, the k-tiles of each, and the blocks that run at once.
  double tiles = 0, kTiles = 0, blocks = 0;
  /// The work of the busiest block: whole tiles, and then split-K partials,
  /// which have `partialKTiles` k-tiles in all.
  double wholeTiles = 0, partialTiles = 0, partialKTiles = 0;
  /// The bytes that come from memory, and not from L2.
  double bytesRead = 0;
};

BlockTime predictWarpSpecialized(const Call &call);
BlockTime predictMultistage(const Call &call);

/// The lines that a block fetches from L2 for one k-tile of `operand`.
double countFetchedLines(const Call &call, Operand operand);

/// The time of a kernel that streams weights, and moves `bytes` in all.
Limit combineStreamingLimits(const Call &call, Limit mainloop, double bytes,
                             double power);

/// The time to start a kernel that loads early.
double predictChainedLaunch(const Call &call);

/// What a kernel that streams weights adds before and after its K loop.
double predictStreamingEnds(const Call &call);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_COST_CALL_H
