//===- Schedule.h - Schedules, complete and in part -----------------------===//

#ifndef TENSORCORE_SCHEDULE_SCHEDULE_H
#define TENSORCORE_SCHEDULE_SCHEDULE_H

#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// Stream-K gives no cluster fewer k-tiles than this, unless a tile has fewer.
inline constexpr int64_t kMinStreamKTiles = 4;

/// A `#tensorcore.schedule` with every field known. A family leaves the fields
/// that it does not use at their defaults.
struct Schedule {
  const Mma *mma = nullptr;
  /// The M and N of a block's tile.
  Coord tile{};
  int64_t tileK = 0;
  Coord warps{};
  Roles roles{};
  int64_t stages = 0;
  Coord cluster{1, 1};
  int64_t raster = 0;
  bool swap = false;
  int64_t splitK = 1, streamK = 0;
  CopyKind load{}, store{};
  Repack repack{};
  std::array<int64_t, 3> swizzles{};
  bool classify = false;
  Reducer reducer = Reducer::Kernel;
  /// The occupancy that the fields above allow. The attribute does not hold it.
  int64_t blocksPerSM = 1;

  bool isWarpSpecialized() const { return roles != Roles::Unified; }
  bool splitsK() const { return splitK > 1 || streamK > 0; }
  /// Whether the kernel that computes the partials of a split K also adds them.
  bool addsPartials() const { return splitsK() && reducer != Reducer::Kernel; }
  /// Whether a second kernel stores the whole result.
  bool leavesResultToKernel() const { return splitK > 1 && !addsPartials(); }
  /// The warps that share one tile.
  int64_t getTileWarps() const { return warps.row * warps.column; }
  /// The blocks that share their loads. To a tile scheduler they are a cluster.
  int64_t getClusterSize() const { return cluster.row * cluster.column; }
  /// The blocks that add their partials in shared memory, or 1.
  int64_t getReducingBlocks() const {
    return reducer == Reducer::Cluster ? splitK : 1;
  }
  /// The size of the hardware's clusters, which serve one of those two ends.
  int64_t getLaunchClusterSize() const {
    return getClusterSize() * getReducingBlocks();
  }

  Coord getClusterTile() const {
    return {tile.row * cluster.row, tile.column * cluster.column};
  }
  Coord getWarpTile() const {
    return {tile.row / warps.row, tile.column / warps.column};
  }

  /// How many clusters `card` holds at once, and at least one.
  int64_t getResidentClusters(const Card &card) const;
};

/// The groups of fields that a pass chooses together, in the passes' order.
enum class Decision : uint8_t { Tiles, Layouts };

/// The fields that are written on an op, which pins them. Users, the tuner and
/// the passes all write them, and the search keeps to them.
struct Overrides {
  Overrides() = default;
  explicit Overrides(ScheduleAttr attr);
  explicit Overrides(ScheduledOp op) : Overrides(op.getScheduleAttr()) {}

  ScheduleAttr getAttr(MLIRContext *context) const;
  void writeTo(ScheduledOp op) const {
    op.setScheduleAttr(getAttr(op.getContext()));
  }

  /// The schedule that the fields spell, with defaults for the absent ones.
  /// `tile`, `warps`, `roles` and `stages` must be present.
  Schedule getSchedule(const Mma &mma) const;

  std::optional<InstructionKind> instruction;
  /// A list that is not written is empty.
  SmallVector<int64_t, 3> tile, warps, cluster, swizzles;
  std::optional<Roles> roles;
  std::optional<int64_t> stages, raster, splitK, streamK;
  std::optional<bool> swap, classify;
  std::optional<CopyKind> load, store;
  std::optional<Repack> repack;
  std::optional<Reducer> reducer;
};

/// Names `reducer` in a sentence.
inline StringRef describe(Reducer reducer) {
  return reducer == Reducer::Kernel    ? "a second kernel"
         : reducer == Reducer::Cluster ? "a cluster"
                                       : "the last block";
}

/// The fastest way in which threads copy to shared memory on `chip`.
inline CopyKind getThreadCopy(const Chip &chip) {
  return chip.has(Feature::AsyncCopy) ? CopyKind::Async : CopyKind::Plain;
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_SCHEDULE_H
