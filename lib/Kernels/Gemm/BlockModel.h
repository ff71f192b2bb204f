//===- BlockModel.h - What the cost model asks of each kind of kernel -----===//

#ifndef TENSORCORE_KERNELS_GEMM_BLOCKMODEL_H
#define TENSORCORE_KERNELS_GEMM_BLOCKMODEL_H

#include "Kernels/Gemm/CostModel.h"

namespace mlir::tensorcore {

/// One call, as the schedule orients it and deals it to blocks.
struct Assignment {
  const Problem &problem;
  Sizes sizes;
  const Schedule &schedule;
  const Calibration &constants;

  /// Tiles in all, the steps of each, and the blocks that run at once.
  double tiles = 0, steps = 0, blocks = 0;
  /// What the busiest block does: whole tiles, and then parts of others, which
  /// have `partSteps` between them.
  double wholeTiles = 0, parts = 0, partSteps = 0;
  /// What comes from memory, and not from L2.
  double bytesRead = 0;
};

struct Limit {
  double cycles;
  StringRef name;
};

/// A maximum in which limits that are close add up a little, as they do in the
/// hardware: the norm of that `order`.
Limit combineLimits(ArrayRef<Limit> limits, double order);

/// The time of the busiest block, if memory and power hold out.
struct BlockTime {
  /// Until its last product, and from there to its end.
  Limit products;
  double tail;
};

BlockTime predictWarpRoles(const Assignment &call);
BlockTime predictUnifiedWarps(const Assignment &call);

/// The operations of one step of one block.
double countFlops(const Assignment &call);

/// The time that L2 takes over one step's loads, while every block loads.
double predictFetches(const Assignment &call);

/// The time that L2 takes over one tile's writes, while every block writes.
double predictWrites(const Assignment &call);

/// What a warp's instructions add, on a tile whose rows are not aligned.
double predictMisalignedStore(const Assignment &call);

/// The instructions that one warp's prologue takes in a step.
double countWidening(const Assignment &call);

/// What an epilogue adds to a team's time over one tile.
double predictFinish(const Assignment &call);

/// What writing a part's sums to the workspace takes.
double predictSpill(const Assignment &call);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_BLOCKMODEL_H
