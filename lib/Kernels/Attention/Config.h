//===- Config.h - A schedule of an attention ------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_CONFIG_H
#define TENSORCORE_KERNELS_ATTENTION_CONFIG_H

#include "Kernels/Attention/Problem.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Resources.h"
#include <numeric>

namespace mlir::tensorcore::attention {

/// The order of the streams. Each has a pipeline of its own, except that the
/// staged score inputs share one.
enum Input : uint8_t { Q, K, V, Staged };

/// A thread that combines split keys takes so many channels, and has the loads
/// of so many partials in flight.
inline constexpr int64_t kChannels = 4, kPartsAtOnce = 8;

/// A schedule for one problem. `tile` counts queries and keys, and `split_k`
/// and `stream_k` divide the keys. The warps of one column share out the
/// queries. Each column computes all scores, and its part of the channels.
struct Config : Schedule {
  Config(const Problem &problem, const Schedule &schedule);

  Resources getResources() const;

  /// Emits or computes the tiles of queries, in all the heads of one batch.
  template <typename T>
  T countTiles(T queries) const {
    return (queries * problem.packedHeads + (getClusterRows() - 1)) /
           getClusterRows() * problem.getHeadGroups() *
           (getClusterSize() / getClusterHeads());
  }

  int64_t getResidentBlocks() const {
    return getResidentClusters(problem.target.card) * getClusterSize();
  }

  /// The blocks of a cluster share their keys. They take heads of one group if
  /// they can, and otherwise adjacent queries.
  int64_t getClusterHeads() const {
    return problem.getHeadGroups() / problem.keyHeads % getClusterSize() == 0
               ? getClusterSize()
               : 1;
  }
  int64_t getClusterRows() const {
    return tile.row * getClusterSize() / getClusterHeads();
  }

  /// Whether a kernel plans the work from the lengths.
  bool isPlanned() const {
    return streamK > 0 || problem.op.getQueryOffsets() != nullptr;
  }

  /// The channels of the result that one warp holds.
  int64_t getWarpChannels() const {
    return problem.paddedValueSize / warps.column;
  }

  /// How many keys one TMA load takes: a tile, or its part of one page.
  int64_t getBandKeys() const {
    return problem.pageSize ? std::gcd(problem.pageSize, tile.column)
                            : tile.column;
  }

  /// How many exponentials a thread makes before it waits for the last PV.
  int64_t countEarlyExponentials() const;

  /// Whether a work tile's first QK^T runs under the epilogue of the one
  /// before. Its queries and keys must then have had the time to load.
  bool overlapsWorkTiles() const {
    return queryStages > 1 && problem.sizes.max.n > tile.column;
  }

  /// The rows of a slot of partials.
  int64_t getSlotRows() const;

  /// The most that partials, plans and the classes of a mask can take.
  int64_t getWorkspaceBytes() const;
  /// The most that the copies can take which `repack` allows.
  int64_t getRepackBytes() const;

  const Problem &problem;
  SmallVector<Stream, 4> streams;
  /// Whether the values are the keys' first channels, and so have no stream.
  bool sharesKeys = false;
  /// Without a stage, the score inputs are read from global memory.
  int64_t queryStages = 1, inputStages = 0;
  /// The subtiles of the result that a warp can store before it must wait.
  int64_t stagingDepth = 1;
  /// Whether shared memory has no room for a choice that fewer stages allow.
  bool isCramped = false;

private:
  void setOperandStreams(int64_t unit);
  void addInputStreams();
  bool fits() const;
};

/// How many blocks an SM has registers and shared memory for.
int64_t planOccupancy(const Config &config);

/// Applies the rules of legality, and returns whether they hold. `maySpill`
/// lets the leanest schedules spill registers.
bool check(Rules &rules, const Problem &problem, const Schedule &schedule,
           const Policy &policy, bool maySpill);

// The next three functions implement methods of the family.

void enumerateSchedules(const Problem &problem, const Policy &policy,
                        Candidates &found);
CostModel getCostModel(const Problem &problem, const Policy &policy);
/// `batch` counts the sequences, and `keys` is the most that one has room for.
LogicalResult emitLaunches(ImplicitLocOpBuilder &b, const Config &config,
                           Int batch, Int keys);

// clang-format off
#define TENSORCORE_ATTENTION_CONSTANTS(X)                                      \
  /* In one cycle an SM makes so many exponentials, converts so many 8-bit */  \
  /* keys, stores so many results, and moves so many bytes of shared */        \
  /* memory and from L2. */                                                    \
  X(attentionExpRate, 19)                                                      \
  X(attentionConvertRate, 54.7)                                                \
  X(attentionStoreRate, 9.16)                                                  \
  X(attentionSharedRate, 84.6)                                                 \
  X(attentionL2Rate, 41.7)                                                     \
  /* The fixed cycles of a k-tile, of each of its rows, and of each page */    \
  /* that TMA loads for it; and those that a load takes to arrive. */          \
  X(attentionKTile, 277)                                                       \
  X(attentionRow, 0.122)                                                       \
  X(attentionBand, 198)                                                        \
  X(attentionLatency, 594)                                                     \
  /* The cycles that TMA takes longer for a key that fills no whole sectors. */\
  X(attentionOddRow, 7.46)                                                     \
  /* The cycles that a warp without `wgmma` stalls for each that it works. */  \
  X(attentionStall, 2.64)                                                      \
  /* The fixed cycles of a work tile, and the extra ones if its queries are */ \
  /* not loaded early, and in a cluster. */                                    \
  X(attentionWorkTile, 18.3)                                                   \
  X(attentionQueryWait, 1010)                                                  \
  X(attentionCluster, 290)                                                     \
  /* The share of the softmax that MMAs hide: with one warpgroup, with */      \
  /* cooperative ones, with two in ping-pong on wide and on narrow heads, */   \
  /* with three, and otherwise. */                                             \
  X(attentionLoneShare, 0.525)                                                 \
  X(attentionCooperativeShare, 0.672)                                          \
  X(attentionPairShare, 0.942)                                                 \
  X(attentionNarrowPairShare, 0.494)                                           \
  X(attentionPingPongShare, 0.795)                                             \
  X(attentionHiddenShare, 1)                                                   \
  /* How many softmaxes a work tile leaves unhidden at its two ends. */        \
  X(attentionOpening, 0.858)                                                   \
  /* What the softmax takes longer if scores are edited, and at an edge. */    \
  X(attentionEdit, 0.86)                                                       \
  X(attentionEdge, 1.93)                                                       \
  /* The share of a copy's time that the warps lose, if they issue it and */   \
  /* if TMA does. */                                                           \
  X(attentionCopyShare, 0.00246)                                               \
  X(attentionTmaShare, 0.495)                                                  \
  /* The share of a load's cost that goes if another block makes it. */        \
  X(attentionMulticastShare, 0.018)                                            \
  /* The share of a work tile by which uneven ones end apart. */               \
  X(attentionTailShare, 0.144)                                                 \
  /* The same in longest tiles, if only the device knows the lengths. */       \
  X(attentionRagged, 0.322)                                                    \
  /* The share of the blocks' idle time in which the memory idles too. */      \
  X(attentionIdleShare, 0.382)                                                 \
  /* The share of TMA's bandwidth that the threads' own copies reach. */       \
  X(attentionBandwidthShare, 0.925)                                            \
  /* The share of the loads past L2's size that miss it. */                    \
  X(attentionMissShare, 0.666)                                                 \
  /* The share of the lesser of compute and memory that is not hidden. */      \
  X(attentionExposedShare, 0.261)                                              \
  /* The microseconds of the kernels that classify, plan and combine, and */   \
  /* of each partial that a row adds. */                                       \
  X(attentionClassify, 12.1)                                                   \
  X(attentionPlan, 7.61)                                                       \
  X(attentionCombine, 1.15)                                                    \
  X(attentionPartial, 0.00914)                                                 \
  /* The microseconds of the last block's arrival, and of a round of loads. */ \
  X(attentionArrival, 1.05)                                                    \
  X(attentionRound, 0.45)
// clang-format on

TENSORCORE_DEFINE_CONSTANTS(TENSORCORE_ATTENTION_CONSTANTS);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_CONFIG_H
