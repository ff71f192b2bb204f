//===- Problem.h - How a GPU computes an attention ------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_PROBLEM_H
#define TENSORCORE_KERNELS_ATTENTION_PROBLEM_H

#include "Dialect/TensorCore/IR/Attention.h"
#include "Schedule/Search.h"

namespace mlir::tensorcore {

/// An attention on memrefs, as its kernel sees it.
struct AttentionProblem : Attention {
  explicit AttentionProblem(AttentionOp op);

  struct Sizes {
    int64_t batch, queries, keys;
  };

  bool isStatic() const {
    return least.batch == most.batch && least.queries == most.queries &&
           least.keys == most.keys;
  }

  /// Sizes that stand for the calls. None is zero.
  SmallVector<Sizes> sample() const;

  /// Whether scores need more than a constant, positive factor. That one joins
  /// the exponent's.
  bool editsScores() const;

  /// The fastest that the chip has, of any family that is pinned. May be null.
  const Mma *findInstruction() const;

  Target target;
  Type element;
  Sizes least, most;
  /// How many heads of queries share a tile, one after another. Few queries
  /// then read their keys once.
  int64_t packing;
  /// Zeros pad the heads to these.
  int64_t paddedHeadSize, paddedValueSize;
};

/// The fields of `#tensorcore.schedule` that an attention has, and what follows
/// from them.
struct AttentionSchedule {
  SharedTile getQueryTile() const {
    return getTile(tile.row, problem->paddedHeadSize);
  }
  SharedTile getKeyTile() const {
    return getTile(tile.column, problem->paddedHeadSize);
  }
  SharedTile getValueTile() const {
    return getTile(tile.column, problem->paddedValueSize);
  }
  /// What a warp stages at once, of a result with such elements.
  SharedTile getPiece(int64_t elementBytes) const;

  /// The next tile's queries load early if there is room.
  int64_t getQueryStages() const;
  int64_t getSharedBytes(int64_t queryStages = 1) const;

  int64_t getNeededRegisters() const;
  RegisterPlan getRegisters() const;
  int64_t getBlocksPerSM() const;
  int64_t getResidentBlocks() const {
    return getBlocksPerSM() * problem->target.card.smCount;
  }

  /// Tiles of queries, in all the heads of one batch.
  template <typename T>
  T countTiles(T queries) const {
    return (queries * problem->packing + (tile.row - 1)) / tile.row *
           (problem->heads / problem->packing);
  }

  /// The most that the parts of split keys can take.
  int64_t getSplitBytes() const;

  ScheduleAttr getAttr() const;

  const AttentionProblem *problem;
  const Mma *instruction;
  /// Queries and keys.
  Coord tile;
  int64_t warps;
  Roles roles;
  int64_t stages, splitK;
  CopyKind load;
  bool repacks;

private:
  static SharedTile getTile(int64_t rows, int64_t columns,
                            int64_t elementBytes = 2);
};

struct RankedAttention {
  AttentionSchedule schedule;
  /// Predicted, as a geometric mean over the problem's samples.
  double seconds;
};

/// The legal schedules that agree with the op's pinned fields, the fastest
/// first. If there is none, reports why.
FailureOr<SmallVector<RankedAttention>>
rankSchedules(const AttentionProblem &problem, const Policy &policy);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_ATTENTION_PROBLEM_H
