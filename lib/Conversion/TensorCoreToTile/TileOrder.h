//===- TileOrder.h - Which tiles a block computes -------------------------===//

#ifndef TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_TILEORDER_H
#define TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_TILEORDER_H

#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"
#include "tensorcore/Support/Int.h"

namespace mlir::tensorcore {

/// Deals the result's tiles to persistent clusters in turn. Tiles are numbered
/// down the columns of one band of rows after another, so that those in flight
/// at once share operands in L2.
class TileOrder {
public:
  TileOrder(ImplicitLocOpBuilder &b, const Problem &problem,
            const Schedule &schedule);

  /// How many tiles this block computes.
  Int getCount() const;

  /// The first row and column of this block's `turn`th tile. In a cluster that
  /// hangs over the edge, it may lie wholly outside the result.
  BasicCoord<Int> locate(Int turn) const;

private:
  TileOrder(ImplicitLocOpBuilder &b, const Problem &problem,
            const Schedule &schedule, ValueRange idAndCount);

  const Schedule &schedule;
  Coord grid;
  Int rank, cluster, clusters;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_TILEORDER_H
