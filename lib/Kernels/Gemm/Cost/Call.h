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
/// hardware. It is the norm of that `order`.
Limit combineLimits(ArrayRef<Limit> limits, double order);

/// The time of the busiest block, if memory and power hold out.
struct BlockTime {
  /// The time until its last MMA, and from there to its end.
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

  /// What a warp's instructions add, on a tile whose rows are not aligned.
  double predictMisalignedStore() const;

  /// What a fused epilogue adds to a consumer's time over one tile.
  double predictEpilogue() const;

  /// The time to write a tile of split-K partials.
  double predictPartialStore() const;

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
  /// What the busiest block does: whole tiles, and then parts of others, which
  /// have `partKTiles` between them.
  double wholeTiles = 0, parts = 0, partKTiles = 0;
  /// The bytes that come from memory, and not from L2.
  double bytesRead = 0;
};

BlockTime predictWarpSpecialized(const Call &call);
BlockTime predictMultistage(const Call &call);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_COST_CALL_H
