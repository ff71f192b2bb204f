//===- Reducers.h - Adding the partials of a split K ----------------------===//
//
// Every reducer adds a tile's parts in the order of K, so all give the same
// bits.
//
//   cluster     The other blocks send their accumulators to the first one's
//               shared memory. The hardware runs them together, so it can wait.
//   last_block  Each warp stores its part and counts itself. The last to arrive
//               adds them all, so no block ever waits for another.
//   kernel      A second kernel adds them, on all SMs. That suits many parts.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_REDUCERS_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_REDUCERS_H

#include "Codegen/Fragment.h"
#include "Codegen/TileScheduler/Raster.h"

namespace mlir::tensorcore {

/// The side of a kernel that deals with its own partials.
class PartialAdder {
public:
  /// Allocates what a cluster needs. Only the first `liveWarps` of a tile hold
  /// elements of the result.
  PartialAdder(const TileGrid &grid, tile::FragmentType type,
               int64_t liveWarps);

  /// Ends the setup. The whole block runs this, after a `sync`.
  void start() const;

  /// Hands in the `accumulator` of `work`. Returns the tile's whole
  /// accumulator, and an i1: whether this warp has that, and so must store it.
  std::pair<Value, Int> add(Value accumulator, const WorkTile &work) const;

  /// Whether `add` gives all the warps of a tile the same i1.
  bool keepsWarpsTogether() const {
    return !schedule.addsPartials() ||
           (inbox && liveWarps == schedule.getTileWarps());
  }

private:
  /// These two return the i1, and then update `sums`.
  Int addInCluster(Fragment &sums) const;
  Int addIfLast(Fragment &sums, const WorkTile &work) const;
  void addSlots(Fragment &sums, const WorkTile &work, Int first,
                Int count) const;

  /// The thread's index among those that share its tile.
  Int getThread() const;

  ImplicitLocOpBuilder &b;
  const TileGrid &grid;
  const Schedule &schedule;
  tile::FragmentType type;
  int64_t liveWarps;
  Value inbox, arrival;
};

/// The sums of the partials of some adjacent elements in one row of a tile.
struct ReducedVector {
  TileCoord tile;
  /// The first element's place in the tile, and in the result.
  BasicCoord<Int> local, at;
  SmallVector<Value> accumulators;
};

/// Launches the kernel that adds the partials, and has `finish` store them.
/// `spec` needs no attributes and no blocks. `alongRows` says that the result
/// is contiguous along a tile's rows.
void launchReduction(const TileGrid &grid, KernelSpec spec, bool alongRows,
                     function_ref<void(const ReducedVector &)> finish);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_REDUCERS_H
