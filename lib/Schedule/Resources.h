//===- Resources.h - What a kernel needs of an SM -------------------------===//
//
// A family describes a block once, as `Resources`. The search checks that
// description against the chip, the emitter allocates from it, and
// `tensorcore-allocate-shared-memory` refuses a kernel whose buffers add up to
// another total.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SCHEDULE_RESOURCES_H
#define TENSORCORE_SCHEDULE_RESOURCES_H

#include "ABI/Limits.h"
#include "Hardware/SharedTile.h"
#include "Schedule/Schedule.h"

namespace mlir::tensorcore {

/// A named sequence of tiles, of which each stage of a pipeline holds one.
struct Stream {
  StringRef name;
  /// Tells streams of one name apart, such as the terms of a split f32.
  int64_t index;
  SharedTile tile;
  /// If TMA fills only the tile's first rows, their number. Otherwise zero.
  int64_t filledRows = 0;
};

/// The place of a stream's buffer among those of a stage.
size_t findStream(ArrayRef<Stream> streams, StringRef name, int64_t index = 0);

struct PipelinePlan {
  int64_t stages;
  ArrayRef<Stream> streams;
  /// TMA needs a full and an empty mbarrier for each stage. Threads need none.
  CopyKind load;

  int64_t getBytes() const;
};

/// How a block's registers are divided among its warps.
struct RegisterPlan {
  int64_t producerWarps;
  /// The registers of one thread in each role, and before `setmaxnreg`.
  int64_t producer, consumer, atLaunch;

  /// Whether the producers hand registers to the consumers after the launch.
  bool reallocates() const { return consumer > atLaunch; }
};

/// Everything that one block allocates.
struct Resources {
  SmallVector<PipelinePlan, 3> pipelines;
  /// The warps that issue MMAs.
  int64_t consumerWarps;
  /// Each consumer warp has `stagingDepth` buffers of one epilogue subtile.
  SharedTile subtile;
  int64_t stagingDepth;
  /// How many consumers alternate on the tensor cores, or 0 if none do.
  int64_t orderedConsumers;
  /// The registers that a consumer thread needs so as not to spill.
  int64_t registers;
  /// The shared memory beside the pipelines and the staging buffers.
  int64_t otherBytes = 0;
  /// The warps of the producer's warpgroup that have other work, at most 3.
  int64_t helperWarps = 0;

  int64_t getSharedBytes() const;
  RegisterPlan planRegisters(const Schedule &schedule) const;
};

/// The buffer in which a cluster's first block receives the others' partials.
/// Each thread of the `liveWarps` has a row, with `accumulators` of each block.
inline SharedTile getInbox(const Schedule &schedule, int64_t liveWarps,
                           int64_t accumulators) {
  return {{liveWarps * kWarpSize,
           (schedule.getReducingBlocks() - 1) * accumulators},
          getBitWidth(schedule.mma->accumulate),
          kVectorBytes};
}

/// The table through which so many warps combine f32s, each in a column.
inline constexpr int64_t kWarpTotals = 32;
inline SharedTile getWarpTotalsTile(int64_t warps) {
  return {{int64_t(llvm::alignTo(warps, kSwizzleRows)), kWarpTotals},
          /*elementBits=*/32,
          kSwizzles[0]};
}

/// The most elements of partials whose loads a thread has in flight.
inline constexpr int64_t kMaxLoadedPartials = 64;

/// How many partials of so many `accumulators` the last block loads at once.
inline int64_t getPartsAtOnce(const Schedule &schedule, int64_t accumulators) {
  constexpr int64_t kLikelyParts = 4;
  return std::clamp<int64_t>(kMaxLoadedPartials / accumulators, 1,
                             schedule.streamK ? kLikelyParts : schedule.splitK);
}

/// The shared memory that each of `blocks` on one SM can have.
int64_t getSharedBudget(const Chip &chip, int64_t blocks);

/// The most blocks, from 1 to `max`, that an SM has registers and shared memory
/// for. `describe` gives the resources of one of so many blocks.
int64_t planBlocksPerSM(const Chip &chip, int64_t max,
                        function_ref<Resources(int64_t)> describe);

/// The workspace that a buffer of `bytes` takes. The result is capped, so that
/// several can be added without overflow.
inline int64_t alignWorkspace(double bytes) {
  return int64_t(llvm::alignTo(int64_t(std::min(0x1p58, bytes)),
                               runtime::kWorkspaceAlignment));
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_SCHEDULE_RESOURCES_H
