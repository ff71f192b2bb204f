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

// The next four functions implement methods of the family.

void enumerateSchedules(const Problem &problem, const Policy &policy,
                        Candidates &found);
CostModel getCostModel(const Problem &problem, const Policy &policy);
void explainSchedule(const Config &config, size_t candidates, double seconds);
/// `batch` counts the sequences, and `keys` is the most that one has room for.
LogicalResult emitLaunches(ImplicitLocOpBuilder &b, const Config &config,
                           Int batch, Int keys);

// clang-format off
#define TENSORCORE_ATTENTION_CONSTANTS(X)                                      \
  /* In one cycle an SM makes so many exponentials, converts so many 8-bit */  \
  /* keys, stores so many results, and moves so many bytes of shared */        \
  /* memory and from L2. */                                                    \
  X(attentionExpRate, 16.1)                                                    \
  X(attentionConvertRate, 35.5)                                                \
  X(attentionStoreRate, 6.04)                                                  \
  X(attentionSharedRate, 80)                                                   \
  X(attentionL2Rate, 38.5)                                                     \
  /* The fixed cycles of a k-tile, of each of its rows, and of each page */    \
  /* that TMA loads for it; and those that a load takes to arrive. */          \
  X(attentionKTile, 381)                                                       \
  X(attentionRow, 0.0378)                                                      \
  X(attentionBand, 131)                                                        \
  X(attentionLatency, 749)                                                     \
  /* The cycles that a warp without `wgmma` stalls for each that it works. */  \
  X(attentionStall, 1.08)                                                      \
  /* The fixed cycles of a work tile, and the extra ones if its queries are */ \
  /* not loaded early, and in a cluster. */                                    \
  X(attentionWorkTile, 411)                                                    \
  X(attentionQueryWait, 1270)                                                  \
  X(attentionCluster, 202)                                                     \
  /* The share of the softmax that MMAs hide: with one warpgroup, with */      \
  /* cooperative ones, with two in ping-pong on wide and on narrow heads, */   \
  /* with three, and otherwise. */                                             \
  X(attentionLoneShare, 0.156)                                                 \
  X(attentionCooperativeShare, 0.84)                                           \
  X(attentionPairShare, 1)                                                     \
  X(attentionNarrowPairShare, 0.625)                                           \
  X(attentionPingPongShare, 0.928)                                             \
  X(attentionHiddenShare, 0.724)                                               \
  /* How many softmaxes a work tile leaves unhidden at its two ends. */        \
  X(attentionOpening, 0.508)                                                   \
  /* What the softmax takes longer if scores are edited, and at an edge. */    \
  X(attentionEdit, 0.82)                                                       \
  X(attentionEdge, 1.34)                                                       \
  /* The share of a copy's time that the warps lose, if they issue it and */   \
  /* if TMA does. */                                                           \
  X(attentionCopyShare, 0.0215)                                                \
  X(attentionTmaShare, 0.575)                                                  \
  /* The share of a load's cost that goes if another block makes it. */        \
  X(attentionMulticastShare, 0.392)                                            \
  /* The share of a work tile by which uneven ones end apart. */               \
  X(attentionTailShare, 0.341)                                                 \
  /* The same in longest tiles, if only the device knows the lengths. */       \
  X(attentionRagged, 0.292)                                                    \
  /* The share of the blocks' idle time in which the memory idles too. */      \
  X(attentionIdleShare, 0.358)                                                 \
  /* The share of TMA's bandwidth that the threads' own copies reach. */       \
  X(attentionBandwidthShare, 0.943)                                            \
  /* The share of the loads past L2's size that miss it. */                    \
  X(attentionMissShare, 0.5)                                                   \
  /* The share of the lesser of compute and memory that is not hidden. */      \
  X(attentionExposedShare, 0.2)                                                \
  /* The microseconds of the kernels that classify, plan and combine, and */   \
  /* of each partial that a row adds. */                                       \
  X(attentionClassify, 16.8)                                                   \
  X(attentionPlan, 6.14)                                                       \
  X(attentionCombine, 1.98)                                                    \
  X(attentionPartial, 0.0329)
// clang-format on

TENSORCORE_DEFINE_CONSTANTS(TENSORCORE_ATTENTION_CONSTANTS);

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_CONFIG_H
