//===- Constants.h - The constants of the GEMM's cost model ---------------===//
//
// Times are in cycles, and rates in bytes a cycle. The names are the keys of
// calibration files, and so cannot change.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_COST_CONSTANTS_H
#define TENSORCORE_KERNELS_GEMM_COST_CONSTANTS_H

#include "Schedule/Calibration.h"

namespace mlir::tensorcore::gemm {

// clang-format off
#define TENSORCORE_GEMM_CONSTANTS(X)                                           \
  /* The sustained shares of the highest clock and of the memory's rate. */    \
  X(clockShare, 0.862)                                                         \
  X(memoryShare, 0.892)                                                        \
  /* What a last wave's idle blocks lose of their share of that rate. */       \
  X(idleMemoryShare, 0.4)                                                      \
  /* The orders of the norms that combine the limits of a k-tile, and those */ \
  /* of a kernel. */                                                           \
  X(stepOrder, 8.12)                                                           \
  X(totalOrder, 5.25)                                                          \
  /* A launch; what a cluster adds; what a block saves if it can start */      \
  /* beside those of the kernel before, and what it loses if two then share */ \
  /* an SM. */                                                                 \
  X(launch, 2830)                                                              \
  X(clusterLaunch, 600)                                                        \
  X(earlyStart, 1010)                                                          \
  X(crowdingShare, 0.132)                                                      \
  /* The rates at which wgmma reads shared memory and TMA fills it. */         \
  X(sharedReadRate, 185)                                                       \
  X(sharedFillRate, 191)                                                       \
  /* TMA's time for a line, which is one row of a swizzled panel: a wide */    \
  /* one, a narrow one, one that is out of bounds, and a stored one. */        \
  X(line, 1.9)                                                                 \
  X(narrowLine, 1.01)                                                          \
  X(lineOutside, 1.67)                                                         \
  X(storeLine, 3.94)                                                           \
  /* L2's rate; the lines that a row which straddles two adds; the share of */ \
  /* L2 that keeps what is reused. */                                          \
  X(l2LinesPerCycle, 73.1)                                                     \
  X(straddle, 2)                                                               \
  X(l2Share, 1)                                                                \
  /* L2's rate for the im2col of a filter gradient, which few blocks share. */ \
  X(windowLinesPerCycle, 34)                                                   \
  /* The rate of L2 misses for each SM; what several readers add to one */     \
  /* miss, and the share of that if they are neighbors. */                     \
  X(crossingRate, 21.9)                                                        \
  X(sharedMiss, 1.88)                                                          \
  X(neighbourMissShare, 0.849)                                                 \
  /* The time from a stage's release until it is full again; what a cluster */ \
  /* and a miss in L2 add; the share of a k-tile that two stages lose to */    \
  /* slow loads. */                                                            \
  X(refill, 1550)                                                              \
  X(clusterRefill, 141)                                                        \
  X(missRefill, 332)                                                           \
  X(shallowRingLoss, 0.193)                                                    \
  /* The share that three stages lose, if every line misses L2. */             \
  X(exposedMiss, 0.4)                                                          \
  /* A thread's read of one element of an epilogue's unstaged input. */        \
  X(scatteredInput, 100)                                                       \
  /* What an epilogue's instruction waits, beside another consumer's MMAs. */  \
  X(issueStall, 1)                                                             \
  /* What each subtile of a long epilogue waits for its own loads. */          \
  X(subtileStall, 500)                                                         \
  /* The minimum time of a k-tile, and what warpgroups that issue MMAs at */   \
  /* the same time add to it, alone and beside another consumer. */            \
  X(shortestStep, 102)                                                         \
  X(interleaving, 2.39)                                                        \
  X(teamInterleaving, 25)                                                      \
  /* The minimum time of a k-block that repeats eight rows of A. */            \
  X(shortestKBlock, 40)                                                        \
  /* The wait for a k-tile's MMAs, and the promotion of one accumulator. */    \
  X(stepDrain, 130)                                                            \
  X(fold, 1.5)                                                                 \
  /* Staging a tile: the wait for the last MMA, the rate, and each subtile. */ \
  X(drain, 65)                                                                 \
  X(storeRate, 57.1)                                                           \
  X(piece, 110)                                                                \
  /* Writing a tile: one chunk; the share of that for an SM alone; the */      \
  /* chunks in a transposed subtile's column; the share of the writes that */  \
  /* a consumer waits for, between tiles and after the last. */                \
  X(writeChunk, 5.78)                                                          \
  X(loneWriteShare, 0.984)                                                     \
  X(transposedChunks, 0.905)                                                   \
  X(stalledShare, 0.779)                                                       \
  X(lastShare, 0.611)                                                          \
  /* The share of the last tile that reaches memory after the kernel, and */   \
  /* the share of partly written chunks that are read from there first. */     \
  X(lateWriteShare, 1)                                                         \
  X(partialReadShare, 1)                                                       \
  /* A warp's access to 32 misaligned elements, one by one or realigned, */    \
  /* and to the ends of a realigned row. */                                    \
  X(elementAccess, 27.2)                                                       \
  X(realign, 9)                                                                \
  X(rowEnds, 110)                                                              \
  /* Split-K partials: the rate of writing them; the launch of the kernel */   \
  /* that adds them, each partial of one tile, and an SM's rate. */            \
  X(spillRate, 21.8)                                                           \
  X(reduceLaunch, 3840)                                                        \
  X(reducePart, 74.8)                                                          \
  X(reduceRate, 8.27)                                                          \
  /* The same in the first kernel: a cluster's exchange and its rate; the */   \
  /* last block's arrival, each of its rounds of loads, and its rate. */       \
  X(clusterReduce, 0.726)                                                      \
  X(clusterReduceRate, 15.8)                                                   \
  X(arrival, 2770)                                                             \
  X(arrivalRound, 281)                                                         \
  X(arrivalRate, 28.1)                                                         \
  /* The rate at which one SM streams weights; TMA's time for a line, and */   \
  /* what it adds if the line is out of bounds. */                             \
  X(streamRate, 48)                                                            \
  X(streamLine, 1.48)                                                          \
  X(streamLineOutside, 6.25)                                                   \
  /* The time of a line from L2, if all SMs share them, and the K at which */  \
  /* half of the rows' lines reach L2 without a multicast. */                  \
  X(streamFetch, 3.77)                                                         \
  X(streamDrift, 18600)                                                        \
  /* What memory loses if a k-tile has only one line of each row of the */     \
  /* weights, and for the share of SMs that idle. What it gains for each */    \
  /* row in a cluster of four. */                                              \
  X(streamShortRows, 0.179)                                                    \
  X(streamIdle, 0.713)                                                         \
  X(streamInStep, 0.000729)                                                    \
  /* The latency of a load of weights, which the stages share. */              \
  X(streamLatency, 2050)                                                       \
  /* What a block adds if it fills its SM and loads nothing early; if its */   \
  /* tile has more rows than it loads; for each element that it reduces. */    \
  X(streamLateStart, 641)                                                      \
  X(streamShortTile, 1180)                                                     \
  X(streamStore, 0.0672)                                                       \
  /* While weights stream: the order of the norm of the limits, and the */     \
  /* factors on the times that the rest of the model predicts. */              \
  X(streamOrder, 5.88)                                                         \
  X(streamMainloop, 0.398)                                                     \
  X(streamMemory, 0.854)                                                       \
  X(streamPower, 0.91)                                                         \
  X(streamReduce, 0.715)                                                       \
  /* In a chain: a launch, and the time in which weights can load early. */    \
  X(chainLaunch, 3280)                                                         \
  X(chainGap, 3470)                                                            \
  /* The share of its stages that a block fills early, beside the link */      \
  /* before and in its place. What each such stage adds to its start. */       \
  X(earlyBeside, 0.718)                                                        \
  X(earlyShare, 0.548)                                                         \
  X(earlyStage, 137)                                                           \
  /* A kernel for a few rows in a chain. To recompute them instead: a pass, */ \
  /* and one warp's scalar op. */                                              \
  X(chainedRows, 2900)                                                         \
  X(recomputedPass, 1450)                                                      \
  X(recomputedOp, 0.206)                                                       \
  /* The launch that repacks an operand, and its share of the memory's */      \
  /* rate. */                                                                  \
  X(repackLaunch, 1220)                                                        \
  X(repackShare, 1)                                                            \
  /* Energy, as cycles of one SM's share of the power limit: for any cycle; */ \
  /* for a cycle of the tensor cores, with what the operands of a square */    \
  /* MMA add and the share that zeros take; for a line from L2, to shared */   \
  /* memory and from memory. */                                                \
  X(idleEnergy, 0.577)                                                         \
  X(multiplyEnergy, 0.227)                                                     \
  X(factorEnergy, 0.0663)                                                      \
  X(zeroShare, 1)                                                              \
  X(lineEnergy, 0.026)                                                         \
  X(fillEnergy, 0.0985)                                                        \
  X(memoryEnergy, 1.07)                                                        \
  /* The energy of a cycle of a misaligned store. */                           \
  X(misalignedEnergy, 0.3)                                                     \
  /* The energy of a cycle of sparse MMAs, over that of dense ones. */         \
  X(sparseEnergy, 3.3)                                                         \
  /* The multistage kernel's peak rates. Chips that have wgmma reach their */  \
  /* peak only through it, and widening takes half of an FMA kernel's issue */ \
  /* slots. */                                                                 \
  X(mmaSyncFlops, 2560)                                                        \
  X(fmaFlops, 128)                                                             \
  X(unifiedSharedRate, 128)                                                    \
  X(unifiedL2Rate, 40)                                                         \
  X(unifiedLatency, 700)                                                       \
  /* The time from one warp's arrival at a k-tile's barrier until the pipes */ \
  /* are full, and the share of the other resources that the busiest does */   \
  /* not hide. */                                                              \
  X(unifiedStall, 100)                                                         \
  X(unifiedExposed, 0.1)
// clang-format on

TENSORCORE_DEFINE_CONSTANTS(TENSORCORE_GEMM_CONSTANTS);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_COST_CONSTANTS_H
