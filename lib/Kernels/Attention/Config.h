//===- Config.h - An attention's problem and schedule ---------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_CONFIG_H
#define TENSORCORE_KERNELS_ATTENTION_CONFIG_H

#include "Dialect/TensorCore/IR/Attention.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore::attention {

/// With more queries than this, a head fills tiles well enough by itself.
inline constexpr int64_t kMaxPackedQueries = 32;

/// An attention as its kernel sees it. Its sizes are those of QK^T: M counts
/// the queries, N the keys, and K is the head size.
struct Problem : Attention {
  Problem(AttentionOp op, Target target, SizeBounds sizes);

  /// The chip's fastest instruction, of the pinned kind if there is one, or
  /// null.
  const Mma *findMma() const;

  /// The most that copies of Q, K and V with aligned rows can take.
  int64_t getRepackBytes() const;

  /// Whether a value whose weight is zero may be read, and must not reach the
  /// result. In a plain softmax it does, as in the source.
  bool skipsMaskedValues() const {
    return !op.getPlainSoftmax() &&
           (corner || op.getBias() || !op.getScores().empty());
  }

  Target target;
  SizeBounds sizes;
  Type element;
  /// How many query heads share a tile, one after another. With few queries,
  /// grouped-query attention then reads its keys once.
  int64_t packedHeads;
  /// The head sizes, padded with zeros.
  int64_t paddedHeadSize, paddedValueSize;
  /// Whether scores need more than a constant, positive scale. Such a scale
  /// is applied in the exponent.
  bool editsScores;
};

/// The order of the streams, each of which has a pipeline of its own.
enum Input : uint8_t { Q, K, V };

/// A schedule for one problem. `tile` counts queries and keys, and `split_k`
/// divides the keys.
struct Config : Schedule {
  Config(const Problem &problem, const Schedule &schedule);

  Resources getResources() const;

  /// Emits or computes the tiles of queries, in all the heads of one batch.
  template <typename T>
  T countTiles(T queries) const {
    return (queries * problem.packedHeads + (tile.row - 1)) / tile.row *
           (problem.heads / problem.packedHeads);
  }

  int64_t getResidentBlocks() const {
    return getResidentClusters(problem.target.card);
  }

  /// The most that the partial results of split keys can take.
  int64_t getPartialBytes() const;

  const Problem &problem;
  std::array<Stream, 3> streams;
};

/// What a warp stages at once, of a result with elements of `bits`.
SharedTile getSubtile(const Problem &problem, int64_t bits);

/// How many blocks an SM has registers and shared memory for.
int64_t planOccupancy(const Config &config);

/// Applies the rules of legality, and returns whether they hold. `maySpill`
/// lets the leanest schedules spill registers.
bool check(Rules &rules, const Config &config, const Policy &policy,
           bool maySpill);

// The next three functions implement methods of the family.

void enumerateSchedules(const Problem &problem, const Policy &policy,
                        Candidates &found);
CostModel getCostModel(const Problem &problem, const Policy &policy);
LogicalResult emitLaunches(ImplicitLocOpBuilder &b, const Config &config);

// clang-format off
#define TENSORCORE_ATTENTION_CONSTANTS(X)                                      \
  /* In one cycle an SM makes so many exponentials, and moves so many bytes */ \
  /* of shared memory and from L2. */                                          \
  X(attentionExpRate, 16)                                                      \
  X(attentionSharedRate, 128)                                                  \
  X(attentionL2Rate, 32)                                                       \
  /* The fixed cycles of a k-tile and of a work tile, and those that a */      \
  /* k-tile waits for L2 if there is one stage. */                             \
  X(attentionKTile, 150)                                                       \
  X(attentionWorkTile, 1500)                                                   \
  X(attentionLatency, 1200)                                                    \
  /* The share of the softmax that MMAs hide: with one warpgroup, with */      \
  /* cooperative ones, with three in ping-pong, and otherwise. */              \
  X(attentionLoneShare, 0.3)                                                   \
  X(attentionCooperativeShare, 0.8)                                            \
  X(attentionPingPongShare, 0.9)                                               \
  X(attentionHiddenShare, 0.75)                                                \
  /* The share of a copy's time that the warps which issue it lose. */         \
  X(attentionCopyShare, 0.2)                                                   \
  /* The share of the lesser of compute and memory that is not hidden. */      \
  X(attentionExposedShare, 0.1)                                                \
  /* The microseconds of the kernel that combines split keys. */               \
  X(attentionCombine, 3)
// clang-format on

TENSORCORE_DEFINE_CONSTANTS(TENSORCORE_ATTENTION_CONSTANTS);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_CONFIG_H
