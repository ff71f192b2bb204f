//===- Launch.h - The values of one launch --------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H

#include "Codegen/Epilogue.h"
#include "Codegen/Kernel.h"
#include "Codegen/MmaEmitter.h"
#include "Kernels/Attention/Emit/Loads.h"

namespace mlir::tensorcore::attention {

struct Launch {
  Launch(const Config &config, const Geometry &geometry, const Loads &loads,
         const WorkTiles &tiles);

  /// The first channel of the result that this thread's warp holds.
  Int findFirstChannel() const;

  /// This warp's channels of a buffer of values.
  Value sliceValues(Value buffer) const;

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const Config &config;
  const Geometry &geometry;
  const Loads &loads;
  const WorkTiles &tiles;
  Resources resources;
  /// The schedule of one column of warps, which `mma` emits for.
  Schedule column;
  MmaEmitter mma;
  StagedArray result;
  Value resultMap;
  /// A work tile with a part of the keys leaves its normalized result in
  /// `partials`, with a slot for each column of warps. `statistics` has each
  /// row's pivot, and its sum of exponentials relative to that.
  Value partials, statistics;
  /// If the last block combines them, a counter for each warp of a reduction.
  Value counters;
};

/// The K loop in which a producer warp loads, and consumers issue MMAs.
void emitWarpSpecializedLoop(const Launch &launch);

/// The K loop in which every warp both loads and issues MMAs.
void emitMultistageLoop(const Launch &launch);

/// Launches the kernel that combines the partial results of split keys.
void launchCombine(const Launch &launch);

/// Combines them in the block that is the last to write those of `tile`.
void combineIfLast(const Launch &launch, const QueryTile &tile);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H
