//===- Config.h - A schedule of an attention's gradient -------------------===//
//
// A work tile is a tile of keys, whose dK and dV stay in registers. Each of its
// steps takes a tile of queries of one head, and computes five GEMMs:
//
//   S^T = K Q^T    dP^T = V dO^T    dV += P^T dO    dK += dS^T Q    dQ^T = K^T
//   dS^T
//
// The work tiles add their dQ^T to f32 sums in global memory, in the order of
// their keys.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTIONGRAD_CONFIG_H
#define TENSORCORE_KERNELS_ATTENTIONGRAD_CONFIG_H

#include "Kernels/Attention/Problem.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore::attention_grad {

using attention::Problem;

/// The order of the streams. A pipeline holds K and V, one holds the next
/// three, and one holds the staged score inputs.
enum Input : uint8_t { K, V, Q, DO, Rows, Staged };

/// The f32s that describe a query. Its P is 2^(score * log2(e) + `Offset`) or,
/// if the scores are edited, 2^((score - `Pivot`) * log2(e) + `LogSum`).
/// `Delta` is what dP is reduced by.
enum Statistic : uint8_t { Offset, Delta, Pivot, LogSum };
inline constexpr int64_t kStatistics = 4;

/// So many f32s are one vector.
inline constexpr int64_t kVectorFloats = 4;

/// A schedule for one problem. `tile` counts queries and keys, and `split_k`
/// divides the steps. The warps of one column share out the keys. The columns
/// divide the queries of S^T and dP^T, and the channels of dK and dV.
struct Config : Schedule {
  Config(const Problem &problem, const Schedule &schedule);

  Resources getResources() const;

  /// The schedules of the GEMMs whose rows are keys, and of dQ^T.
  Schedule getKeyGemm() const;
  Schedule getQueryGemm() const;

  /// The tile of P^T or of dS^T. P^T needs one only if the warps have columns.
  SharedTile getWeightsTile() const;
  int64_t countWeightsTiles() const { return warps.column; }

  /// dQ^T in the order of its registers: each thread has a row.
  SharedTile getSumsTile() const;

  /// The channels of the accumulator of dK, for `Q`, or of dV, for `DO`.
  int64_t getChannels(Input input) const;

  /// The query heads that share a K/V head.
  int64_t getGroup() const { return problem.heads / problem.keyHeads; }

  int64_t getResidentBlocks() const {
    return getResidentClusters(problem.target.card);
  }

  /// The most that the temporaries can take.
  int64_t getWorkspaceBytes() const;

  const Problem &problem;
  SmallVector<Stream, 6> streams;
  /// Without a stage, the score inputs are read from global memory.
  int64_t keyStages = 1, inputStages = 0;
};

/// How many blocks an SM has registers and shared memory for.
int64_t planOccupancy(const Config &config);

/// Applies the rules of legality, and returns whether they hold.
bool check(Rules &rules, const Problem &problem, const Schedule &schedule,
           const Policy &policy, bool maySpill);

// The next three functions implement methods of the family.

void enumerateSchedules(const Problem &problem, const Policy &policy,
                        Candidates &found);
CostModel getCostModel(const Problem &problem, const Policy &policy);
LogicalResult emitLaunches(ImplicitLocOpBuilder &b, const Config &config,
                           Int batch, Int keys);

// clang-format off
#define TENSORCORE_ATTENTION_GRAD_CONSTANTS(X)                                 \
  /* In one cycle an SM moves so many bytes of shared memory, and turns so */  \
  /* many scores into weights that no MMA hides. */                            \
  X(attentionGradSharedRate, 128)                                              \
  X(attentionGradScoreRate, 30)                                                \
  /* What those take longer if scores are edited, if their inputs are not */   \
  /* staged, and with dropout. */                                              \
  X(attentionGradEdit, 1)                                                      \
  X(attentionGradUnstaged, 4)                                                  \
  X(attentionGradDropout, 2)                                                   \
  /* The fixed cycles of a step and of a work tile, and those that a load */   \
  /* takes if no other stage hides it. */                                      \
  X(attentionGradStep, 300)                                                    \
  X(attentionGradWorkTile, 1200)                                               \
  X(attentionGradLatency, 1500)                                                \
  /* The cycles that a warp without `wgmma` stalls for each that it works. */  \
  X(attentionGradStall, 1.5)                                                   \
  /* The cycles from one block's turn to the next one's. */                    \
  X(attentionGradTurn, 3000)                                                   \
  /* The microseconds that each of the small kernels takes at least. */        \
  X(attentionGradHelper, 2)
// clang-format on

TENSORCORE_DEFINE_CONSTANTS(TENSORCORE_ATTENTION_GRAD_CONSTANTS);

} // namespace mlir::tensorcore::attention_grad

#endif // TENSORCORE_KERNELS_ATTENTIONGRAD_CONFIG_H
