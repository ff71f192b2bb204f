//===- Tiles.h - What an attention's blocks work on -----------------------===//
//
// A block walks a tile's keys from the last one that it sees backwards. So the
// step that hangs over an edge does so before key 0, where loads give zeros,
// and what lies past a length is never read. A causal diagonal also falls in
// the fewest steps.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_EMIT_TILES_H
#define TENSORCORE_KERNELS_ATTENTION_EMIT_TILES_H

#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Attention/Problem.h"

namespace mlir::tensorcore::attention {

/// One tile of queries, and the keys that a block takes for it. All are i32.
struct Task {
  /// The first key of a step. It may be negative.
  Int getStart(Int step) const { return end - (step + 1) * stepKeys; }

  /// `head` counts groups of packed heads.
  Int batch, head, keyHead, firstRow, part;
  /// The batch's lengths.
  Int queries, keys;
  Int end, steps;
  /// The keys that all of the tile's queries see.
  Attention::KeyRange common;
  int64_t stepKeys;
};

/// The host's values of one launch.
struct Tiles {
  Tiles(ImplicitLocOpBuilder &b, const AttentionSchedule &schedule,
        ArrayRef<Value> operands, Int parts);

  /// Runs `body` on each of this block's tasks in turn, and carries `state`.
  SmallVector<Value>
  forEach(ValueRange state,
          function_ref<SmallVector<Value>(Int turn, const Task &, ValueRange)>
              body) const;

  /// Reports a length of the task's batch that lies outside its array.
  void checkLengths(const Task &task) const;

  /// The head and the query of one of the rows.
  std::pair<Int, Int> locate(const Task &task, Int row) const;

  tile::BufferType getBufferType(const SharedTile &shape) const {
    return tile::BufferType::get(shape, problem.element);
  }
  tile::FragmentType getFragmentType(int64_t columns) const;
  tile::OperandType getMmaType(int64_t rows, bool left) const;

  ImplicitLocOpBuilder &b;
  const AttentionProblem &problem;
  const AttentionSchedule &schedule;
  /// The query, whose rows may be packed, the key and the value: memrefs with
  /// aligned rows, or tensor maps.
  SmallVector<Value, 3> operands;
  /// The arrays' sizes, and how many rows a group of packed heads has.
  Int queries, keys, rows;
  Int parts, rowTiles, count;
  /// How many tasks a block takes at once.
  Int run;

  /// Where the results go. With several parts that is an f32 array for each,
  /// and `statistics` has each row's largest score and its sum of weights.
  Value result, resultMap, statistics;
  Int alignedResult;

private:
  Task get(Int index) const;
};

/// The driver that gives loading and multiplying to different warps.
void emitWarpRoles(const Tiles &tiles);

/// The driver in which every warp does both.
void emitUnifiedWarps(const Tiles &tiles);

/// Launches the kernel that joins the parts of split keys.
void launchJoin(const Tiles &tiles);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_EMIT_TILES_H
