//===- Launch.h - What an attention's blocks work on ----------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H

#include "Codegen/Epilogue.h"
#include "Codegen/Kernel.h"
#include "Codegen/MmaEmitter.h"
#include "Codegen/TileScheduler/Triangular.h"
#include "Kernels/Attention/Config.h"

namespace mlir::tensorcore::attention {

/// A work tile: a tile of queries, and the keys that a block takes for it.
struct QueryTile : WorkTile {
  /// The first key of a k-tile. It may be negative.
  Int getFirstKey(Int kTile) const {
    return end.column - (kTile + 1) * tileKeys;
  }

  Int getBatch() const { return batch[0]; }
  /// The head, or the group of packed heads.
  Int getHead() const { return batch[1]; }

  Int keyHead;
  /// The lengths of the tile's batch.
  Int queries, keys;
  /// The keys that all of the tile's queries see.
  Attention::KeyRange common;
  int64_t tileKeys;
};

/// The host's values for one launch.
struct Launch {
  Launch(ImplicitLocOpBuilder &b, const Config &config, ArrayRef<Value> views,
         ArrayRef<OperandLoader> loaders, Int splits);

  /// Runs `body` on each of the block's work tiles.
  void
  forEachTile(function_ref<void(Int iteration, const QueryTile &)> body) const;

  /// Reports a length of the tile's batch that lies outside its array.
  void checkLengths(const QueryTile &tile) const;

  /// The head and the query of one of the tile's rows.
  std::pair<Int, Int> locate(const QueryTile &tile, Int row) const;

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const Config &config;
  Resources resources;
  MmaEmitter mma;
  /// The array of each `Input`, with aligned rows, and its loader. The rows of
  /// Q may be those of several heads.
  ArrayRef<Value> views;
  ArrayRef<OperandLoader> loaders;
  /// The arrays' sizes, as i32s.
  Int queries, keys;
  TriangularGrid grid;
  /// Where the results go. With split keys that is an f32 array for each split,
  /// and `statistics` has each row's maximum and its sum of P.
  StagedArray result;
  Value resultMap, statistics;
};

/// The K loop in which a producer warp loads, and consumers issue MMAs.
void emitWarpSpecializedLoop(const Launch &launch);

/// The K loop in which every warp both loads and issues MMAs.
void emitMultistageLoop(const Launch &launch);

/// Launches the kernel that combines the partial results of split keys.
void launchCombine(const Launch &launch);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_LAUNCH_H
